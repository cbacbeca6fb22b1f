// Package security tests clusters with TLS: what each credential is refused, and how they are rotated.
package security
