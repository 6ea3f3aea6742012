//go:build !full

package sql_test

// The build tag "full" tries every step.
const crashStride = 11
