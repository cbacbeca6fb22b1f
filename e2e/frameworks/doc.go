// Package frameworks tests the gateways with real PyTorch and JAX, which scripts/conda-env installs.
// The tests need the build tag frameworks.
package frameworks
