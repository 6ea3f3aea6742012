package consume

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReleasedWatermarksOpen(t *testing.T) {
	m, err := parseMark(Partition{}, []byte(`{"v":1,"topic_id":"AAEC","next":1200,"bytes":90,"last":1199,"digest":7}`))
	require.NoError(t, err)
	assert.Equal(t, mark{Version: 1, TopicID: "AAEC", Next: 1200, Bytes: 90, Last: 1199, Digest: 7}, m)
	_, err = parseMark(Partition{}, []byte(`{"v":99}`))
	assert.ErrorContains(t, err, "format version")
}
