// Package ops holds a handler for each operation of the API, and adapts each kind of object to package fsm.
//
// An operation is declared in its proto, with the option (operation): its level, who may call it, and its
// budget. Its handler checks the request, calls the package that owns the rule, and makes the reply.
package ops

import (
	"slices"

	"github.com/dfnode/dfnode/fsm"
)

// Table lists every handler and every kind of object.
var Table = fsm.NewTable(
	slices.Concat(barrierMethods, jobMethods, syncMethods, storeMethods, variableMethods, lockMethods, listMethods, graphMethods, findingMethods),
	map[string]fsm.Loader{
		string(barriers):       loadBarrier,
		string(jobs):           loadJob,
		string(syncPoints):     loadSyncPoint,
		string(variables):      loadVariable,
		string(lockTables):     loadLocks,
		string(lists):          loadList,
		string(graphs):         loadGraph,
		string(functions):      loadFunction,
		string(stepRendezvous): loadRendezvous,
	},
)

func init() { Table.Gauges = findingGauges }

// The machinery looks for these at run time, so a misspelt method would go unnoticed.
var (
	_         = []fsm.Consumable{barrierObject{}, listObject{}, jobObject{}, rendezvousObject{}}
	_         = []fsm.Counted{jobObject{}, syncObject{}}
	_         = []fsm.Sharer{functionObject{}, graphObject{}}
	_ fsm.Job = jobObject{}
)

// NewMachine returns an empty replica of this release.
//
//go:noinline
func NewMachine() *fsm.Machine { return fsm.New(Table, fsm.LatestLevel) }
