package inspect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

func TestColumnsTellsSlipsFromAbsentColumns(t *testing.T) {
	var fields []record.Field
	for _, name := range []string{"user_name", "pos_x", "address", "id", "Id", "-"} {
		fields = append(fields, record.Col(name, record.String))
	}
	s := record.MustSchema(fields...)
	for _, slip := range []string{"userName", "usre_name", "user_names", "addess", "addrses", "ID"} {
		_, err := inspect.Columns(s, slip)
		assert.Error(t, err, slip)
	}
	got, err := inspect.Columns(s, "pos_y", "address2", "uid", "+", "USER_NAME", "user_names")
	require.NoError(t, err)
	assert.Equal(t, []int{-1, -1, -1, -1, 0, -1}, got)
}
