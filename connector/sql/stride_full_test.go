//go:build full

package sql_test

const crashStride = 1
