package xla

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
)

// The paths of the two wire formats.
const (
	currentService = "/xla.coordination.CoordinationService/"
	legacyService  = "/tensorflow.CoordinationService/"
)

// request is a call in either format, with the fields that its method has.
type request struct {
	method string
	legacy bool
	// The caller is known by its incarnation, or else by its connection. Anyone can name a task.
	incarnation, service uint64
	task                 *pb.LegacyTask

	// key is also the ID of a barrier.
	key       string
	value     []byte
	overwrite bool
	// number is a delta, a barrier's counter, or the version that a watch knows.
	number    int64
	timeoutMS int64
	ranks     []int32
}

func decode(path string, payload []byte) (r request, err error) {
	var message proto.Message
	if method, found := strings.CutPrefix(path, currentService); found {
		r.method, message = method, currentMessage(method)
	} else if method, found := strings.CutPrefix(path, legacyService); found {
		r.method, r.legacy, message = method, true, legacyMessage(method)
	}
	if message == nil {
		return r, unsupported("it calls %.200q", path)
	}
	if err := proto.Unmarshal(payload, message); err != nil {
		return r, unsupported("its %s cannot be decoded", r.method)
	}
	if r.legacy {
		r.fromLegacy(message)
	} else {
		r.fromCurrent(message)
	}
	// Releases between the two formats have the current name with other numbers.
	if r.method == "RegisterTask" && (r.task == nil || misnumbered(message)) || !r.legacy && r.incarnation == 0 {
		return r, unsupported("its %s has other fields", r.method)
	}
	return r, nil
}

// misnumbered reports whether a field of a known number came with another type. New fields are fine.
func misnumbered(message proto.Message) bool {
	m := message.ProtoReflect()
	for unknown := m.GetUnknown(); len(unknown) > 0; {
		number, _, size := protowire.ConsumeField(unknown)
		if size < 0 || m.Descriptor().Fields().ByNumber(number) != nil {
			return true
		}
		unknown = unknown[size:]
	}
	return false
}

func currentMessage(method string) proto.Message {
	switch method {
	case "RegisterTask":
		return &pb.RegisterRequest{}
	case "Heartbeat", "PollForError", "ShutdownTask":
		return &pb.PlainRequest{}
	case "InsertKeyValue":
		return &pb.InsertRequest{}
	case "GetKeyValue", "TryGetKeyValue", "IncrementKeyValue", "GetKeyValueDir", "DeleteKeyValue":
		return &pb.KeyRequest{}
	case "Barrier":
		return &pb.BarrierRequest{}
	case "CancelBarrier":
		return &pb.CancelRequest{}
	case "GetAliveTasks":
		return &pb.AliveRequest{}
	case "WatchTasks":
		return &pb.WatchRequest{}
	}
	return nil
}

func (r *request) fromCurrent(message proto.Message) {
	if m, ok := message.(interface{ GetCaller() *pb.Caller }); ok {
		r.incarnation, r.service = m.GetCaller().GetIncarnation(), m.GetCaller().GetService()
	}
	switch m := message.(type) {
	case *pb.RegisterRequest:
		r.incarnation, r.task = m.GetIncarnation(), &pb.LegacyTask{Rank: m.GetRank()}
	case *pb.InsertRequest:
		r.key, r.value, r.overwrite = m.GetPair().GetKey(), m.GetPair().GetValue(), m.GetOverwrite()
	case *pb.KeyRequest:
		r.key, r.number = m.GetKey(), m.GetDelta()
	case *pb.BarrierRequest:
		r.key, r.number, r.timeoutMS, r.ranks = m.GetId(), m.GetCounter(), m.GetTimeoutMs(), m.GetRanks()
	case *pb.CancelRequest:
		r.key, r.number = m.GetId(), m.GetCounter()
	case *pb.AliveRequest:
		r.ranks = m.GetRanks()
	case *pb.WatchRequest:
		r.number = m.GetVersion()
	}
}

func legacyMessage(method string) proto.Message {
	switch method {
	case "RegisterTask":
		return &pb.LegacyRegisterRequest{}
	case "Heartbeat":
		return &pb.LegacyHeartbeatRequest{}
	case "PollForError", "ShutdownTask":
		return &pb.LegacyPlainRequest{}
	case "InsertKeyValue":
		return &pb.LegacyInsertRequest{}
	case "GetKeyValue", "TryGetKeyValue", "IncrementKeyValue", "GetKeyValueDir", "DeleteKeyValue", "WatchJobState":
		return &pb.LegacyKeyRequest{}
	case "Barrier":
		return &pb.LegacyBarrierRequest{}
	case "CancelBarrier":
		return &pb.LegacyCancelRequest{}
	case "GetAliveTasks":
		return &pb.LegacyAliveRequest{}
	}
	return nil
}

func (r *request) fromLegacy(message proto.Message) {
	if m, ok := message.(interface{ GetIncarnation() uint64 }); ok {
		r.incarnation = m.GetIncarnation()
	}
	if m, ok := message.(interface{ GetTask() *pb.LegacyTask }); ok {
		r.task = m.GetTask()
	}
	if m, ok := message.(interface{ GetTasks() []*pb.LegacyTask }); ok {
		for _, task := range m.GetTasks() {
			r.ranks = append(r.ranks, task.GetRank())
		}
	}
	switch m := message.(type) {
	case *pb.LegacyInsertRequest:
		r.key, r.value, r.overwrite = m.GetPair().GetKey(), m.GetPair().GetValue(), m.GetOverwrite()
	case *pb.LegacyKeyRequest:
		r.key, r.number = m.GetKey(), m.GetNumber()
	case *pb.LegacyBarrierRequest:
		r.key, r.number, r.timeoutMS = m.GetId(), m.GetCounter(), m.GetTimeoutMs()
	case *pb.LegacyCancelRequest:
		r.key, r.number = m.GetId(), m.GetCounter()
	}
}

// legacyResponse converts the two responses that name tasks, all of which are of one job.
func legacyResponse(response proto.Message, job string) proto.Message {
	switch m := response.(type) {
	case *pb.AliveResponse:
		legacy := &pb.LegacyAliveResponse{Incarnations: m.GetIncarnations()}
		for _, rank := range m.GetRanks() {
			legacy.Tasks = append(legacy.Tasks, &pb.LegacyTask{Job: job, Rank: rank})
		}
		return legacy
	case *pb.WatchResponse:
		legacy := &pb.LegacyWatchResponse{Version: m.GetVersion()}
		for _, task := range m.GetTasks() {
			legacy.Tasks = append(legacy.Tasks, &pb.LegacyTaskState{
				Task: &pb.LegacyTask{Job: job, Rank: task.GetRank()}, State: task.GetState(), Incarnation: task.GetIncarnation(),
			})
		}
		return legacy
	}
	return response
}
