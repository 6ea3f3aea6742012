package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAReplayKeepsARowWhoseConvertersHaveChanged(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id,price,qty\n1,1,1\n2,7,\n")
	job := s.job("converter.classes=compute:cents",
		"converter.compute.field.cents=price", "converter.compute.type.cents=int64", "converter.compute.expression.cents=price * 100",
		"qualitychecker.row.policies=not-null", "qualitychecker.row.not-null.fields=qty",
		"qualitychecker.row.policy.types=ERR_FILE", "qualitychecker.row.err.file=${env:REJECTS}")
	s.run(job)
	replay := func(converters string) {
		s.ok("rejects", "replay", job, "--set", "converter.classes="+converters,
			"--set", "converter.compute.field.fix=qty", "--set", "converter.compute.type.fix=int64", "--set", "converter.compute.expression.fix=qty ?? 0")
	}
	replay("compute:fix,compute:cents")
	assert.Contains(t, s.ok("rejects", "list", job), "add a fix after them")
	replay("compute:cents,compute:fix")
	assert.ElementsMatch(t, []string{`{"id":1,"price":100,"qty":1}`, `{"id":2,"price":700,"qty":0}`}, s.lines(s.out))
}

func TestAColumnThatDoesNotExist(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id,country,email\n1,DE,a@x\n")
	for _, slip := range []string{"quantity > 0", "country == DE"} {
		status, _, stderr := s.weir("run", s.job("converter.classes=filter", "converter.filter.expression="+slip))
		assert.Equal(t, 1, status)
		assert.Contains(t, stderr, "there is no column")
	}
	receipt := s.run(s.job("converter.classes=filter,mask", "converter.filter.expression=gone == nil and (quantity ?? 1) > 0", "converter.mask.fields=address"))
	assert.EqualValues(t, 1, receipt.Written)
	assert.Contains(t, receipt.Warnings, `mask(address) finds no column "address"`)
}

func TestAJobDoesNotReadItsOwnOutput(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id\n1\n")
	t.Setenv("WEIR_WORK_DIR", filepath.Join(s.in, "work"))
	inside := "data.publisher.final.dir=" + filepath.Join(s.in, "out [1]")
	assert.EqualValues(t, 1, s.run(s.job(), inside).Read)
	assert.Zero(t, s.run(s.job(), inside).Read)
	status, _, stderr := s.weir("run", s.job(), "--set", "data.publisher.final.dir="+s.in)
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "would read its own output")
}

func TestBranchesThatShareAFolderAreWarnedOf(t *testing.T) {
	s := newSite(t)
	_, _, stderr := s.weir("validate", s.job("fork.branches=2"))
	assert.Contains(t, stderr, "shares this folder")
}
