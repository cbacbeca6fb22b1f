package fsm

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// A snapshot is the magic text, a version byte, the records, and the CRC-32C of all that, little-endian.
const (
	snapshotMagic   = "dfnode state\n"
	snapshotVersion = 1
	// crcResidue is the CRC-32C of any bytes followed by their own.
	crcResidue     = 0x48674bc7
	snapshotBuffer = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type frozenState struct{ state *State }

func (v frozenState) Index() uint64 { return v.state.index }

func (v frozenState) WriteTo(w io.Writer) (int64, error) {
	sum, out := crc32.New(castagnoli), &countingWriter{Writer: w}
	buffered := bufio.NewWriterSize(io.MultiWriter(out, sum), snapshotBuffer)
	_, _ = buffered.Write(append([]byte(snapshotMagic), snapshotVersion)) // Flush reports a failure
	records := record.NewWriter(buffered)
	v.state.save(records, true)
	if err := errors.Join(records.Err(), buffered.Flush()); err != nil {
		return out.count, err
	}
	_, err := out.Write(binary.LittleEndian.AppendUint32(nil, sum.Sum32()))
	return out.count, err
}

func (v frozenState) Hash() string {
	digest := sha256.New()
	v.state.save(record.NewWriter(digest), false)
	return hex.EncodeToString(digest.Sum(nil))
}

type countingWriter struct {
	io.Writer
	count int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.count += int64(n)
	return n, err
}

func (m *machine) Restore(snapshot io.Reader) error {
	restored, err := m.table.readSnapshot(snapshot, m.checkLevel)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = restored
	m.level.Store(restored.level())
	m.serveViewers()
	return nil
}

// readSnapshot checks the format level first, since the records of a higher one would look damaged.
func (t *Table) readSnapshot(snapshot io.Reader, checkLevel func(uint32) error) (*State, error) {
	sum := crc32.New(castagnoli)
	in := bufio.NewReaderSize(io.TeeReader(snapshot, sum), snapshotBuffer)
	start := make([]byte, len(snapshotMagic)+1)
	if _, err := io.ReadFull(in, start); err != nil || !strings.HasPrefix(string(start), snapshotMagic) {
		return nil, errors.Join(errors.New("the snapshot is damaged, or is not dfnode's: it does not start as one"), err)
	}
	if version := start[len(snapshotMagic)]; version != snapshotVersion {
		return nil, fmt.Errorf("the snapshot has format version %d, and this dfnode knows only %d: upgrade it", version, snapshotVersion)
	}
	records := record.NewReader(in)
	var head statepb.Header
	records.Read(&head)
	if err := checkLevel(head.LevelRaises + 1); err != nil {
		return nil, err
	}
	restored := t.load(records, &head)
	if records.Err() != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", records.Err())
	}
	if rest, err := io.Copy(io.Discard, in); err != nil || rest != crc32.Size || sum.Sum32() != crcResidue {
		return nil, errors.Join(errors.New("the snapshot is damaged: its checksum is wrong"), err)
	}
	return restored, nil
}

func (s *State) save(w *record.Writer, withWording bool) {
	w.Write(&statepb.Header{
		Index: s.index, Time: int64(s.Now), Limits: s.limits.proto(),
		LastCaller: s.lastCaller, LastTicket: s.lastTicket, LastRevision: s.lastRevision, LastGeneration: s.lastGeneration,
		LevelRaises: s.levelRaises, RestoredInTerm: s.restoredInTerm, Upload: s.upload.head(),
		Callers: int64(s.callers.Len()), Objects: int64(s.objects.Len()),
	})
	for id, c := range s.callers.Scan {
		w.Write(&statepb.Caller{
			Id: id, Principal: c.principal, LastNumber: c.lastNumber, LastSeen: int64(c.lastSeen), Calls: int64(c.openCalls()),
			Unadmitted: s.unadmitted.Contains(id),
		})
		numbers := slices.AppendSeq(slices.Collect(c.tickets.Keys()), c.replies.Keys())
		slices.Sort(numbers)
		for _, number := range numbers {
			w.Write(s.savedCall(c, number, withWording))
		}
	}
	for key, held := range s.objects.Scan {
		w.Write(&statepb.Object{Key: key, Owner: held.owner, Revision: held.revision})
		held.Save(w)
	}
	s.upload.save(w)
}

func (s *State) savedCall(c *caller, number uint64, withWording bool) *statepb.OpenCall {
	if ticket, waiting := c.tickets.Get(number); waiting {
		w, _ := s.waits.Get(ticket)
		return &statepb.OpenCall{Number: number, Wait: &statepb.Wait{
			Ticket: ticket, Object: w.object, Deadline: int64(w.deadline),
			Ask: w.ask, SignedUntil: int64(w.signedUntil), MaxReplyBytes: int64(w.replyLimit),
		}}
	}
	saved, _ := c.replies.Get(number)
	if !withWording && s.Follows(repliesWithoutWording) {
		saved = Reply{err: saved.err, size: saved.size}
	}
	reply := saved.Encode(number)
	if reply.Error != nil && !withWording {
		reply.Error.Message, reply.Error.Facts = "", nil
	}
	return &statepb.OpenCall{Number: number, Response: reply.Response, Error: reply.Error, Size: saved.size}
}

func (t *Table) load(r *record.Reader, head *statepb.Header) *State {
	s := &State{
		table: t, index: head.Index, Now: time.Duration(head.Time), limits: defaultLimits.with(head.Limits),
		lastCaller: head.LastCaller, lastTicket: head.LastTicket, lastRevision: head.LastRevision, lastGeneration: head.LastGeneration,
		levelRaises: head.LevelRaises, restoredInTerm: head.RestoredInTerm,
	}
	for saved := range record.Each[statepb.Caller](r, head.Callers) {
		c := &caller{principal: saved.Principal, lastNumber: saved.LastNumber, lastSeen: time.Duration(saved.LastSeen)}
		if s.addCaller(saved.Id, c); saved.Unadmitted {
			s.unadmitted.Insert(saved.Id)
		}
		for call := range record.Each[statepb.OpenCall](r, saved.Calls) {
			if w := call.Wait; w != nil {
				s.addWait(c, w.Ticket, wait{
					caller: saved.Id, number: call.Number, object: w.Object, deadline: time.Duration(w.Deadline),
					ask: w.Ask, signedUntil: time.Duration(w.SignedUntil), replyLimit: consume.Limit(w.MaxReplyBytes),
				})
			} else {
				s.saveReply(c, call.Number, Reply{encoded: call.Response, err: fault.FromProto(call.Error), size: call.Size})
			}
		}
	}
	for saved := range record.Each[statepb.Object](r, head.Objects) {
		kind, _, _ := strings.Cut(saved.Key, "/")
		if t.loaders[kind] == nil {
			r.Fail(fmt.Errorf("it holds an object of the unknown kind %.40q", kind))
		} else if loaded := t.loaders[kind](r); r.Err() == nil {
			s.addObject(saved.Key, &slot{Object: loaded, owner: saved.Owner, revision: saved.Revision})
		}
	}
	s.upload.load(r, head.Upload)
	if faulthook.Planted(faulthook.SnapshotForgetsWaiters) {
		for _, id := range s.callers.Keys() {
			(&Tx{State: s, result: &Result{}}).withdrawAll(id, fault.Withdrawn)
		}
	}
	return s
}
