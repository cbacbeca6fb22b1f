package barrier

// ReleaseAll ends every lease, as if it had run out.
func (b *Barrier) ReleaseAll() {
	for _, token := range b.leases.Keys() {
		_, _ = b.Release(token, nil) // the lease exists
	}
}
