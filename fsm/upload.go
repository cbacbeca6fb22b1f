package fsm

import (
	"bytes"
	"io"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var errUploadLost = fault.Precondition.Errorf("another restore or a change of leader has interrupted this one; nothing was restored")

// upload holds the snapshot of a restore until all of it is in the log. It is replicated state, so a
// replica that restarts or is sent a snapshot half way has the same pieces as the others.
type upload struct {
	id, term uint64
	// pieces is only appended to, so a copy of the state can share it.
	pieces [][]byte
	bytes  int64
}

func (u *upload) add(term uint64, piece *statepb.RestorePiece) error {
	if piece.GetNumber() == 0 {
		*u = upload{id: piece.GetUpload(), term: term}
	}
	if piece.GetUpload() != u.id || piece.GetNumber() != uint64(len(u.pieces)) {
		return errUploadLost
	}
	u.pieces, u.bytes = append(u.pieces, piece.GetData()), u.bytes+int64(len(piece.GetData()))
	return nil
}

func (u *upload) drop(id uint64) {
	if id == u.id {
		*u = upload{}
	}
}

func (u *upload) reader() io.Reader {
	readers := make([]io.Reader, len(u.pieces))
	for i, piece := range u.pieces {
		readers[i] = bytes.NewReader(piece)
	}
	return io.MultiReader(readers...)
}

func (u *upload) head() *statepb.Upload {
	if len(u.pieces) == 0 {
		return nil
	}
	return &statepb.Upload{Id: u.id, Term: u.term, Pieces: int64(len(u.pieces))}
}

func (u *upload) save(w *record.Writer) {
	for number, data := range u.pieces {
		w.Write(&statepb.RestorePiece{Upload: u.id, Number: uint64(number), Data: data})
	}
}

func (u *upload) load(r *record.Reader, head *statepb.Upload) {
	for piece := range record.Each[statepb.RestorePiece](r, head.GetPieces()) {
		r.Fail(u.add(head.GetTerm(), piece))
	}
}
