//go:build !full

package iceberg_test

// The build tag "full" tries every step.
const crashStride = 11
