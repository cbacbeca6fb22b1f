package testbed

import (
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
)

// issueWriters makes clients that are not admins, so that each of their calls is checked.
func (b *Testbed) issueWriters() error {
	for _, request := range []pki.Request{{Name: "by-certificate"}, {Name: "by-token", Token: true}} {
		request.Roles = []string{access.RoleWrite}
		if err := b.cluster.PKI.Issue(request); err != nil {
			return err
		}
		b.writers = append(b.writers, client.Credentials{Dir: b.cluster.PKI.Path(request.Name)})
	}
	return nil
}

func (b *Testbed) nextWriter() client.Credentials {
	if len(b.writers) == 0 {
		return client.Credentials{}
	}
	return b.writers[int(b.writersUsed.Add(1))%len(b.writers)]
}
