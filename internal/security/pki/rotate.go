package pki

import (
	"os"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

var errNoRotation = fault.Precondition.Errorf("no rotation is under way; its first step is 'trust'")

// The three steps below replace the CA and the gossip key. Holders of the files from before and from
// after any one step accept each other. A step that was interrupted can be run again.

// TrustNext makes a new CA, which every credential's directory then trusts too.
func (d Dir) TrustNext() error {
	if _, err := d.List(); err != nil {
		return err
	}
	if d.has(previousDir) {
		return fault.Precondition.Errorf("a rotation is under way, and its next step is 'finish'")
	}
	if !d.has(nextDir) {
		if err := d.createAuthority(nextDir); err != nil {
			return err
		}
	}
	return d.spreadTrust(2)
}

// SwitchToNext has the new CA issue every credential anew.
func (d Dir) SwitchToNext() error {
	if !d.has(nextDir) && !d.has(previousDir) {
		return errNoRotation
	}
	if !d.has(previousDir) {
		if err := os.Rename(d.Path(signerDir), d.Path(previousDir)); err != nil {
			return err
		}
	}
	if !d.has(signerDir) {
		if err := os.Rename(d.Path(nextDir), d.Path(signerDir)); err != nil {
			return err
		}
	}
	_, err := d.Renew(0)
	return err
}

// DropPrevious deletes the old CA.
func (d Dir) DropPrevious() error {
	if d.has(nextDir) {
		return fault.Precondition.Errorf("the next step of the rotation is 'switch'")
	}
	if !d.has(previousDir) {
		return errNoRotation
	}
	if err := d.spreadTrust(1); err != nil {
		return err
	}
	return os.RemoveAll(d.Path(previousDir))
}

// spreadTrust has the credentials trust the first so many CAs. It leaves out those that are revoked,
// which are not to learn the new gossip key.
func (d Dir) spreadTrust(count int) error {
	all, err := d.List()
	if err != nil {
		return err
	}
	authorities, err := d.authorities()
	for _, issued := range all {
		if err == nil && !issued.Revoked {
			err = writeFiles(d.Path(issued.Name), commonFiles(authorities[:count]))
		}
	}
	return err
}
