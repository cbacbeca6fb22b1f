// Package conformance drives every client library through the same faults, and wants the same of each.
//
// A library takes part with a driver: a program that connects to $DFNODE_ENDPOINTS, reads one command from
// each line of its input, and prints the outcome. The Python client takes part under the tag "frameworks".
package conformance
