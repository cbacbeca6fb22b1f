package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const delayerName = "delayer"

// interceptSyncs has the kernel hold each fsync and fdatasync of this thread, and of the program that
// it becomes, until a delayer process lets it go on. So both sides run their unchanged binaries, and
// no other system call stops. See seccomp_unotify(2).
func interceptSyncs() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the system call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FSYNC, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	// Without the second flag, each signal of Go's runtime would start the delay again.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	delayer := exec.Command("/proc/self/exe")
	delayer.Env = append(os.Environ(), helperVariable+"="+delayerName)
	delayer.Stdin, delayer.Stderr, delayer.ExtraFiles = os.Stdin, os.Stderr, []*os.File{os.NewFile(listener, "syncs")}
	delayer.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return delayer.Start()
}

// delaySyncs delays concurrent syncs side by side, as a disk across a network does.
func delaySyncs(delay time.Duration) error {
	for {
		var call struct { // struct seccomp_notif
			id uint64
			_  [9]uint64
		}
		if err := notifyIoctl(unix.SECCOMP_IOCTL_NOTIF_RECV, &call); errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue // a signal came to either side
		} else if err != nil {
			return err
		}
		go func() {
			// Go's own timers may be a millisecond late.
			left := unix.NsecToTimespec(delay.Nanoseconds())
			for errors.Is(unix.Nanosleep(&left, &left), unix.EINTR) {
				continue
			}
			verdict := struct { // struct seccomp_notif_resp
				id, _    uint64
				_, flags uint32
			}{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			for errors.Is(notifyIoctl(unix.SECCOMP_IOCTL_NOTIF_SEND, &verdict), unix.EINTR) {
				continue
			}
		}()
	}
}

func notifyIoctl[T any](request uintptr, argument *T) error {
	const listener = 3 // the first of ExtraFiles
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}
