// Package test checks what is under deploy/, and the ways to install dfnode. It stands in for Docker,
// Kubernetes, systemd and Slurm with namespaces of its own, so it needs root. Run scripts/check-deploy.
package test
