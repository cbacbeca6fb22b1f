package collective

import (
	"time"

	"github.com/dfnode/dfnode/collective/kv"
	"github.com/dfnode/dfnode/collective/syncpoint"
	"github.com/dfnode/dfnode/internal/state/consume"
)

// jobContents is a job's stores and sync points, as its roster sees them.
type jobContents struct {
	wideStore, generationStore kv.Store
	points                     syncpoint.Set
	answers                    []consume.Answer // since the last Advance
}

func (c *jobContents) answer(answers ...consume.Answer) {
	for _, a := range answers {
		if len(a.Tickets) > 0 {
			c.answers = append(c.answers, a)
		}
	}
}

func (c *jobContents) FailWaits(now time.Duration, wide bool, err error) {
	c.answer(c.generationStore.DropReceivers(err)...)
	c.answer(c.generationStore.DropHolders(err))
	if wide { // the keys held in its own store outlast a run, as that store does
		c.answer(c.wideStore.DropReceivers(err)...)
	}
	c.answer(c.points.FailRounds(now, err, func(p *syncpoint.Point) bool { return wide || p.InGeneration() })...)
}

func (c *jobContents) FailRoundsWith(now time.Duration, party string, err error) {
	c.answer(c.points.FailRounds(now, err, func(p *syncpoint.Point) bool { return !p.InGeneration() && p.DependsOn(party) })...)
}

func (c *jobContents) FailGenerationRounds(now time.Duration, err error) {
	c.answer(c.points.FailRounds(now, err, (*syncpoint.Point).InGeneration)...)
}

func (c *jobContents) StopWaitingFor(now time.Duration, party string) {
	c.answer(c.points.StopWaitingFor(now, party)...)
}

func (c *jobContents) DropGenerationStore() { c.generationStore = kv.Store{} }

func (c *jobContents) BeginRun(resumes bool) {
	*c = jobContents{wideStore: c.wideStore.ForNextRun(resumes), answers: c.answers}
}

func (c *jobContents) Drop(now time.Duration, err error) {
	c.FailWaits(now, true, err)
	c.answer(c.wideStore.DropHolders(err))
	*c = jobContents{answers: c.answers}
}

func (c *jobContents) WaitingAt(party string) []string { return c.points.WaitingAt(party, "") }

func (c *jobContents) HoldsKeys() bool { return c.wideStore.HoldsKeys() }

func (c *jobContents) Size() int64 {
	return c.wideStore.Size() + c.generationStore.Size() + c.points.Size()
}
