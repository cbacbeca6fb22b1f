// Package crash tests and measures clusters of real processes under a steady join, while nodes are
// killed, frozen and wiped.
package crash
