package collective

import (
	"time"

	"github.com/dfnode/dfnode/internal/state/consume"
)

// jobContents is a job's stores and sync points, as its roster sees them.
type jobContents struct {
	wideStore, generationStore store
	points                     jobPoints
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
	c.answer(c.generationStore.dropReceivers(err)...)
	if wide {
		c.answer(c.wideStore.dropReceivers(err)...)
	}
	c.answer(c.points.FailRounds(now, err, func(p *SyncPoint) bool { return wide || p.InGeneration() })...)
}

func (c *jobContents) FailRoundsWith(now time.Duration, party string, err error) {
	c.answer(c.points.FailRounds(now, err, func(p *SyncPoint) bool { return !p.InGeneration() && p.dependsOn(party) })...)
}

func (c *jobContents) FailGenerationRounds(now time.Duration, err error) {
	c.answer(c.points.FailRounds(now, err, (*SyncPoint).InGeneration)...)
}

func (c *jobContents) StopWaitingFor(now time.Duration, party string) {
	c.answer(c.points.StopWaitingFor(now, party)...)
}

func (c *jobContents) DropGenerationStore() { c.generationStore = store{} }

func (c *jobContents) BeginRun(resumes bool) {
	*c = jobContents{wideStore: c.wideStore.forNextRun(resumes), answers: c.answers}
}

func (c *jobContents) Drop(now time.Duration, err error) {
	c.FailWaits(now, true, err)
	*c = jobContents{answers: c.answers}
}

func (c *jobContents) WaitingAt(party string) []string { return c.points.waitingAt(party, "") }

func (c *jobContents) HoldsKeys() bool { return false }

func (c *jobContents) Size() int64 {
	return c.wideStore.Size() + c.generationStore.Size() + c.points.Size()
}
