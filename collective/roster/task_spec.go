package roster

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const (
	defaultRole      = "worker"
	maxTaskSpecBytes = 64 << 10
	maxProcesses     = 4096
)

// Roles and device types are parts of device names, which must stay unambiguous.
var (
	roleName   = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	deviceType = regexp.MustCompile(`^[A-Za-z0-9_]{1,64}$`)
)

func checkRoleName(name string) error {
	if !roleName.MatchString(name) {
		return fault.Invalid.Errorf("role %.80q must be 1 to 64 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

func checkAddresses(addresses []string) error {
	for _, address := range addresses {
		if err := wire.CheckName("address", address); err != nil {
			return err
		}
	}
	return nil
}

func checkOptionalName(what, name string) error {
	if name == "" {
		return nil
	}
	return wire.CheckName(what, name)
}

func checkTaskSpecSize(spec *pb.TaskSpec) error {
	if size := proto.Size(spec); size > maxTaskSpecBytes {
		return fault.Limit.Errorf("the task's description has %d bytes, over the limit of %d", size, maxTaskSpecBytes)
	}
	return nil
}

// checkDevices fails with the given kind if a device is there twice.
func checkDevices(devices []*pb.Device, twice fault.Kind) error {
	seen := map[string]bool{}
	for _, device := range devices {
		name := fmt.Sprint(device.Type, ":", device.Index)
		if isCustom(device) {
			if err := checkCustomDevice(device); err != nil {
				return err
			}
			name = strconv.Quote(device.Name)
		} else if !deviceType.MatchString(device.Type) || device.Index < 0 {
			return fault.Invalid.Errorf("device %.80q %d needs a type of 1 to 64 letters, digits and underscores, and an index from 0", device.Type, device.Index)
		}
		if seen[name] {
			return twice.Errorf("the task already has device %s", name)
		}
		seen[name] = true
	}
	return nil
}

func checkCustomDevice(device *pb.Device) error {
	if strings.HasPrefix(device.Name, "/") {
		return fault.Invalid.Errorf("the custom device name %.300q starts with a slash, as only those that the cluster gives may", device.Name)
	}
	if device.Type != "" && !deviceType.MatchString(device.Type) || device.Index < 0 {
		return fault.Invalid.Errorf("custom device %.300q may have a type of up to 64 letters, digits and underscores, and an index from 0", device.Name)
	}
	return wire.CheckName("custom device", device.Name)
}

// completeTaskSpec checks a task against its job, and fills in its defaults.
func completeTaskSpec(job *pb.JobSpec, asked *pb.TaskSpec) (*pb.TaskSpec, error) {
	if err := checkTaskSpecSize(asked); err != nil {
		return nil, err
	}
	spec := cmp.Or(proto.CloneOf(asked), &pb.TaskSpec{})
	spec.Role, spec.Processes = cmp.Or(spec.Role, defaultRole), cmp.Or(spec.Processes, 1)
	err := cmp.Or(checkRoleName(spec.Role), checkAddresses(spec.Addresses), checkDevices(spec.Devices, fault.Invalid),
		checkOptionalName("host", spec.Host), checkOptionalName("rack", spec.Rack),
		checkOptionalName("gossip address", spec.GossipAddress), checkOptionalName("gossip", spec.GossipName))
	role, ranks := findRole(job.Roles, spec.Role), job.MinSize
	if role != nil {
		ranks = role.Size
	}
	switch {
	case err != nil:
		return nil, err
	case spec.Processes < 1 || spec.Processes > maxProcesses:
		return nil, fault.Invalid.Errorf("%d processes are outside the limit of 1 to %d for a task", spec.Processes, maxProcesses)
	case (spec.GossipAddress == "") != (spec.GossipName == ""):
		return nil, fault.Invalid.Errorf("a task that gossips needs both a gossip address and a gossip name")
	case role == nil && len(job.Roles) > 0:
		return nil, fault.Precondition.Errorf("the job has roles %s, but this task has role %q", rolesText(job.Roles), spec.Role)
	case spec.GetRank() < 0 || spec.GetRank() >= ranks:
		return nil, fault.Invalid.Errorf("rank %d cannot be pinned: only ranks 0 to %d exist in every generation", spec.GetRank(), ranks-1)
	case len(role.GetAddresses()) == 0:
		return spec, nil
	case spec.Rank == nil:
		return nil, fault.Invalid.Errorf("role %q is declared with addresses, so its tasks must pin their ranks", spec.Role)
	}
	declared := role.Addresses[spec.GetRank()]
	spec.Addresses = append([]string{declared}, slices.DeleteFunc(spec.Addresses, func(a string) bool { return a == declared })...)
	return spec, nil
}

// withDeviceNames returns the spec of a member as its peers see it.
func withDeviceNames(spec *pb.TaskSpec, placement *pb.Placement) *pb.TaskSpec {
	if placement == nil || len(spec.GetDevices()) == 0 {
		return spec
	}
	named, prefix := proto.CloneOf(spec), devicePrefix(spec, placement)
	for _, device := range named.Devices {
		if !isCustom(device) {
			device.Name = deviceName(prefix, device)
		}
	}
	return named
}
