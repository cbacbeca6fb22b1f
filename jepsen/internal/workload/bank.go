package workload

import (
	"context"
	"fmt"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/jepsen/internal/model"
	"github.com/dfnode/dfnode/tensor"
)

const bankCalls = 12 // for each client

// bank is the names of a round's accounts. They are unsigned, so the cluster refuses an overdraft.
type bank []string

// playBank has every client move money between the same accounts, in three ways, and take snapshots.
func playBank(r *round) error {
	var b bank
	var opening, closing client.VariableUpdate
	for i := range model.Accounts {
		b = append(b, fmt.Sprint(r.name, "/", i))
		opening.Writes = append(opening.Writes, client.AssignTo(b[i], money(model.OpeningBalance)))
		closing.Writes = append(closing.Writes, client.DeleteVariable(b[i]))
	}
	if _, err := r.clients[0].UpdateVariables(r.ctx, opening); err != nil {
		return err
	}
	for i := range clientCount {
		r.start(i, b.meddle)
	}
	if err := r.wait(); err != nil {
		return err
	}
	auditor := r.as(0)
	if _, _, err := b.snapshot(auditor, auditor.insisting); err != nil {
		return err
	}
	_, err := auditor.client.UpdateVariables(r.ctx, closing)
	return unforeseen(err) // an abandoned lock may still hold an account
}

func money(amount int64) tensor.Tensor { return tensor.Scalar(uint32(amount)) }

func (b bank) meddle(a *actor) (err error) {
	for n := 0; n < bankCalls && unforeseen(err) == nil && a.think(); n++ {
		pair := a.random.Perm(len(b))
		p := model.Payment{From: pair[0], To: pair[1], Amount: 1 + a.random.Int64N(model.OpeningBalance)}
		switch a.random.IntN(4) {
		case 0:
			_, _, err = b.snapshot(a, a.impatient)
		case 1:
			err = transfer(a, p, client.VariableUpdate{Writes: []client.Write{client.SubtractFrom(b[p.From], money(p.Amount)), client.AddTo(b[p.To], money(p.Amount))}})
		case 2:
			err = b.readAndTransfer(a, p, 0)
		default:
			err = b.lockAndTransfer(a, p)
		}
	}
	return unforeseen(err)
}

func (b bank) snapshot(a *actor, manner func(call) call) (accounts []client.VariableInfo, balances []int64, err error) {
	err = a.record(a.ctx, model.Read, nil, manner(func(ctx context.Context) (_ any, err error) {
		accounts, err = a.client.ReadVariables(ctx, b...)
		balances = make([]int64, len(accounts))
		for i, account := range accounts {
			balance, _ := tensor.ToScalar[uint32](account.Value) // an account that is gone shows as empty
			balances[i] = int64(balance)
		}
		return balances, err
	}))
	return accounts, balances, err
}

func transfer(a *actor, p model.Payment, update client.VariableUpdate) error {
	return a.record(a.ctx, model.Transfer, p, a.anyManner(func(ctx context.Context) (any, error) {
		_, err := a.client.UpdateVariables(ctx, update)
		return nil, err
	}))
}

// readAndTransfer works out the new balances itself. The lock keeps them right, or else conditions do.
func (b bank) readAndTransfer(a *actor, p model.Payment, lockToken uint64) error {
	accounts, balances, err := b.snapshot(a, a.impatient)
	if err != nil || balances[p.From] < p.Amount || !a.think() {
		return err
	}
	update := client.VariableUpdate{LockToken: lockToken}
	for _, side := range [][2]int64{{int64(p.From), -p.Amount}, {int64(p.To), p.Amount}} {
		account := accounts[side[0]]
		update.Writes = append(update.Writes, client.AssignTo(account.Name, money(balances[side[0]]+side[1])))
		if lockToken == 0 {
			update.If = append(update.If, client.IfVersion(account.Name, account.Version))
		}
	}
	return transfer(a, p, update)
}

func (b bank) lockAndTransfer(a *actor, p model.Payment) error {
	ctx, cancel := context.WithTimeout(a.ctx, 2*patience)
	defer cancel()
	lock, err := a.client.AcquireLock(ctx, []string{b[p.From], b[p.To]}, shortLease)
	if err != nil {
		return err
	}
	if err := b.readAndTransfer(a, p, lock.Token()); unforeseen(err) != nil {
		return err
	}
	return lock.Release(ctx)
}
