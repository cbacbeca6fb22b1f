// Package layout tests the rules that keep the tree easy to change: who may import whom, and what a rule may use.
package layout
