//go:build faults

package faulthook

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dfnode/dfnode/internal/testing/faulthook/disk"
)

// syncCall and syncVerdict are struct seccomp_notif and seccomp_notif_resp of seccomp_unotify(2).
type syncCall struct {
	id         uint64
	_, _       uint32 // thread, flags
	_, _       uint32 // system call, architecture
	_          uint64 // instruction pointer
	descriptor uint64
	_          [5]uint64
}

type syncVerdict struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// interceptSyncs has the kernel hand this process its own fsync and fdatasync calls before they run.
// So the simulated disk sees what the product and its libraries really sync, not what they claim to.
func interceptSyncs(d *disk.Disk) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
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
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	go serveSyncs(listener, d)
	return d.Attach()
}

// serveSyncs takes one call at a time, as a slow or hung disk holds up every file on it.
func serveSyncs(listener uintptr, d *disk.Disk) {
	for {
		var call syncCall
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call) != nil {
			continue // a signal interrupted one side; the caller's system call starts again
		}
		settings := current()
		for ; settings.DiskHung; settings = current() {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(settings.DiskDelay)
		verdict := syncVerdict{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if settings.DiskFull {
			verdict = syncVerdict{id: call.id, errno: -int32(unix.ENOSPC)}
		} else if err := persist(listener, call, d); err != nil {
			panic(fmt.Sprint("faulthook: the simulated disk failed: ", err))
		}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &verdict) // fails only if it was interrupted
	}
}

func persist(listener uintptr, call syncCall, d *disk.Disk) error {
	file, err := os.Open(fmt.Sprint("/proc/self/fd/", call.descriptor))
	if err == nil {
		defer file.Close()
	}
	// Unless the call still waits, its descriptor may be another file's by now.
	if errors.Is(ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id), unix.ENOENT) {
		return nil
	}
	if err != nil {
		return err
	}
	return d.Sync(file)
}

func ioctl[T any](descriptor, request uintptr, argument *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, descriptor, request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}
