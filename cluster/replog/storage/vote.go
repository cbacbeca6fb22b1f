package storage

import "bytes"

// Raft's keys. It stores a vote's term and then its candidate. A crash between the two would leave the new
// term with the candidate of an older one, who is then granted it with no look at the logs
// (https://github.com/hashicorp/raft/issues/661). So the term waits in memory, and they are written together.
const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	// CandidateKey is the key under which Raft casts a vote, for itself too.
	CandidateKey = "LastVoteCand"
)

// wholeVoteKey repeats the term of a vote that was written in one piece.
const wholeVoteKey = "WholeVoteTerm"

// doubtSplitVote handles a vote that the first release wrote in two pieces. Its term stays spent, but on no one.
func (s *stableState) doubtSplitVote() {
	if term := s.Values[voteTermKey]; term != nil && !bytes.Equal(term, s.Values[wholeVoteKey]) {
		s.Values[CandidateKey] = []byte("unknown")
	}
}
