// Package e2e holds tests that drive the dfnode binary as its users do, against real node processes.
package e2e
