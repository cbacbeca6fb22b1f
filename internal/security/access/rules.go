package access

import (
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// rule says which fields of a request are names that the principal must be allowed to read or write.
//
// Each is a list of paths, separated by spaces. A path such as "tasks.job" goes through messages and
// lists to a string. "a|b" is b if a is empty, and "a?" is not checked if it is empty.
type rule struct {
	read, write string
	// listing narrows the request's prefix to what is readable, unless a path in read holds a name.
	// Its page_token and the response's next_page_token must be the name that a page starts at.
	listing bool
	// gossips is the path of an address that nodes will dial, which must be the caller's own.
	gossips string
	// admin is for the record: so is any method without a rule.
	admin bool
}

// rules covers the methods that travel on the stream, and as plain RPCs.
var rules = map[string]rule{
	pb.BarrierService_CreateBarrier_FullMethodName:  {write: "name step?"},
	pb.BarrierService_Insert_FullMethodName:         {write: "name"},
	pb.BarrierService_Take_FullMethodName:           {write: "name"},
	pb.BarrierService_CloseBarrier_FullMethodName:   {write: "name"},
	pb.BarrierService_DeleteBarrier_FullMethodName:  {write: "name"},
	pb.BarrierService_Acknowledge_FullMethodName:    {write: "name"},
	pb.BarrierService_Release_FullMethodName:        {write: "name"},
	pb.BarrierService_ExtendLease_FullMethodName:    {write: "name"},
	pb.BarrierService_DeleteKeys_FullMethodName:     {write: "name"},
	pb.BarrierService_TakeSetAside_FullMethodName:   {write: "name"},
	pb.BarrierService_GetBarrier_FullMethodName:     {read: "name"},
	pb.BarrierService_WatchBarrier_FullMethodName:   {read: "name"},
	pb.BarrierService_ListIncomplete_FullMethodName: {read: "name"},
	pb.BarrierService_ListSetAside_FullMethodName:   {read: "name"},
	pb.BarrierService_ListBarriers_FullMethodName:   {listing: true},

	pb.JobService_CreateJob_FullMethodName:      {write: "job"},
	pb.JobService_JoinJob_FullMethodName:        {write: "task.job", gossips: "task_spec.gossip_address"},
	pb.JobService_FinishTask_FullMethodName:     {write: "task.job"},
	pb.JobService_LeaveJob_FullMethodName:       {write: "task.job"},
	pb.JobService_DrainTask_FullMethodName:      {write: "task.job"},
	pb.JobService_FailTask_FullMethodName:       {write: "task.job"},
	pb.JobService_AnswerRollCall_FullMethodName: {write: "task.job"},
	pb.JobService_ReportError_FullMethodName:    {write: "task.job"},
	pb.JobService_AddDevices_FullMethodName:     {write: "task.job"},
	pb.JobService_EvictTask_FullMethodName:      {write: "task.job"},
	pb.JobService_AbortJob_FullMethodName:       {write: "job"},
	pb.JobService_DeleteJob_FullMethodName:      {write: "job"},
	pb.JobService_WatchTask_FullMethodName:      {read: "task.job"},
	pb.JobService_GetRoster_FullMethodName:      {read: "job"},
	pb.JobService_GetJob_FullMethodName:         {read: "job"},
	pb.JobService_WatchJob_FullMethodName:       {read: "job"},
	pb.JobService_ListTasks_FullMethodName:      {read: "job"},
	pb.JobService_ListJobEvents_FullMethodName:  {read: "job"},
	pb.JobService_ListJobs_FullMethodName:       {listing: true},

	// A heartbeat is not logged, but it decides whether a task is evicted.
	pb.LivenessService_Heartbeat_FullMethodName: {write: "tasks.job"},

	pb.StoreService_SetKey_FullMethodName:          {write: "store.job"},
	pb.StoreService_UpdateStore_FullMethodName:     {write: "store.job"},
	pb.StoreService_SendTensor_FullMethodName:      {write: "store.job|step step?"},
	pb.StoreService_ReceiveTensor_FullMethodName:   {write: "store.job|step step?"},
	pb.StoreService_AbortRendezvous_FullMethodName: {write: "store.job|step step?"},
	pb.StoreService_ResetRendezvous_FullMethodName: {write: "store.job|step step?"},
	pb.StoreService_GetKeys_FullMethodName:         {read: "store.job"},
	pb.StoreService_ListKeys_FullMethodName:        {read: "store.job"},

	pb.SyncService_Arrive_FullMethodName:         {write: "point.job|point.name"},
	pb.SyncService_GetSyncPoint_FullMethodName:   {read: "point.job|point.name"},
	pb.SyncService_GetRound_FullMethodName:       {read: "point.job|point.name"},
	pb.SyncService_ListSyncPoints_FullMethodName: {read: "job?", listing: true},

	pb.VariableService_UpdateVariables_FullMethodName: {read: "conditions.name", write: "writes.name step?"},
	pb.VariableService_GetVariables_FullMethodName:    {read: "names"},
	pb.VariableService_WatchVariable_FullMethodName:   {read: "name"},
	pb.VariableService_ListVariables_FullMethodName:   {listing: true},

	// Even a shared lock holds up the writers of a name.
	pb.LockService_AcquireLock_FullMethodName: {write: "names writes.names"},
	pb.LockService_ExtendLock_FullMethodName:  {write: "name"},
	pb.LockService_ReleaseLock_FullMethodName: {write: "name"},
	pb.LockService_ListLocks_FullMethodName:   {listing: true},

	pb.ListService_ReserveList_FullMethodName: {write: "name step?"},
	pb.ListService_PushList_FullMethodName:    {write: "name"},
	pb.ListService_PopList_FullMethodName:     {write: "name"},
	pb.ListService_DeleteList_FullMethodName:  {write: "name"},
	pb.ListService_GetList_FullMethodName:     {read: "name"},
	pb.ListService_ReadList_FullMethodName:    {read: "name"},
	pb.ListService_ListLists_FullMethodName:   {listing: true},

	pb.GraphService_CreateGraph_FullMethodName:     {write: "name options.job? options.owner.job?"},
	pb.GraphService_StartStep_FullMethodName:       {write: "name options.job? options.owner.job?", read: "function"},
	pb.GraphService_RenewGraph_FullMethodName:      {write: "name"},
	pb.GraphService_DeleteGraph_FullMethodName:     {write: "name"},
	pb.GraphService_ClaimNode_FullMethodName:       {write: "name task.job?"},
	pb.GraphService_CompleteNode_FullMethodName:    {write: "name"},
	pb.GraphService_FailNode_FullMethodName:        {write: "name"},
	pb.GraphService_ExtendClaim_FullMethodName:     {write: "name"},
	pb.GraphService_WaitGraph_FullMethodName:       {read: "name"},
	pb.GraphService_GetGraph_FullMethodName:        {read: "name"},
	pb.GraphService_WatchGraph_FullMethodName:      {read: "name"},
	pb.GraphService_ListGraphNodes_FullMethodName:  {read: "name"},
	pb.GraphService_ListGraphEvents_FullMethodName: {read: "name"},
	pb.GraphService_ListGraphs_FullMethodName:      {listing: true},
	pb.GraphService_AddFunction_FullMethodName:     {write: "name"},
	pb.GraphService_RemoveFunction_FullMethodName:  {write: "name"},
	pb.GraphService_GetFunction_FullMethodName:     {read: "name"},
	pb.GraphService_ListFunctions_FullMethodName:   {listing: true},

	pb.LimitService_GetLimits_FullMethodName: {},
	pb.LimitService_SetLimits_FullMethodName: {admin: true},
}

// IsOpen reports whether a gRPC method needs no credentials.
func IsOpen(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }

// MayCall refuses a gRPC method that is beyond p whatever the request. A method with a rule is left
// to [Principal.Permit], and the stream to [Principal.Screen].
func (p *Principal) MayCall(method string) error {
	r, ruled := rules[method]
	switch {
	case strings.HasPrefix(method, "/dfnode.peer.") && !p.IsNode():
		return p.denied("is not a node, and only nodes may call %.200q", method)
	case p.IsAdmin(), ruled && !r.admin, strings.HasPrefix(method, "/grpc.reflection."):
	case strings.HasPrefix(method, "/dfnode.v1.StreamService/"), method == pb.ClusterService_Status_FullMethodName:
	default:
		return p.notAdmin(method)
	}
	return nil
}

func (p *Principal) notAdmin(method string) error {
	return p.denied("is not an admin, and only admins may call %.200q", method)
}
