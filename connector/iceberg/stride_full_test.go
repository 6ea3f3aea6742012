//go:build full

package iceberg_test

const crashStride = 1
