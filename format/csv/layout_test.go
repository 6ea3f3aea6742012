package csv_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/internal/formattest"
)

func utf16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	out, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	require.NoError(t, err)
	return out
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	const clean = "item,price,day\nbolt,1234.5,2024-01-02\ncafé,3,2024-01-31\n"
	want := []string{`{"item":"bolt","price":1234.5,"day":"2024-01-02"}`, `{"item":"café","price":3.0,"day":"2024-01-31"}`}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, file := range map[string]string{
		"clean":                  clean,
		"mark and quoted header": "\uFEFF" + with("item", `"item"`),
		"UTF-16LE with tabs":     utf16(t, unicode.LittleEndian, unicode.UseBOM, with(",", "\t", "\n", "\r\n")),
		"UTF-16BE":               utf16(t, unicode.BigEndian, unicode.UseBOM, clean),
		"CR":                     with("\n", "\r"),
		"CR CR LF":               with("\n", "\r\r\n"),
		"no last line break":     strings.TrimSpace(clean),
		"Ctrl-Z":                 clean + "\x1a",
		"pipes":                  with(",", "|"),
		"padded pipes":           with(",", " | "),
		"decimal commas":         with(",", ";", "1234.5", "1.234,5"),
		"sep line":               "sep=:\r\n" + with(",", ":"),
		"space after commas":     with(",", ", ", "1234.5", `"1,234.5"`),
		"padded header":          with("item,price,day", " item , price ,\"day\" "),
		"title":                  "Prices\n" + clean,
		"title with a comma":     "Prices, January\n" + with(",", ";", ".", ","),
		"padded title":           "Prices,,\n,,\n" + clean,
		"details and a gap":      "Exported,2024-02-01\nBy,sales\n\n" + clean,
		"comments":               "# Exported: today, by \"sales\n# Source: shop\n" + clean,
		"many blank lines first": strings.Repeat("\n", 10_000) + clean,
		"blank rows":             with("\n", "\n\n  \n,,\n"),
		"trailing delimiters":    with("\n", ",,\n"),
		"trailing quoted cells":  with("\n", ",\"\"\n"),
		"trailing in the header": with("day", "day,"),
		"trailing in the rows":   with("-02", "-02,", "-31", "-31,"),
		"empty first column":     "," + strings.TrimSuffix(with("\n", "\n,"), ","),
		"day first":              with("2024-01-02", "02.01.2024", "2024-01-31", "31.01.2024"),
		"month first":            with("2024-01-02", "1/2/2024", "2024-01-31", "1/31/2024"),
	} {
		t.Run(name, func(t *testing.T) {
			r := decode(t, csv.Decoder{}, input(file))
			assert.Equal(t, want, r.Lines())
			assert.Empty(t, r.Rejects)
		})
	}
}

func TestWhatOnlyLooksOdd(t *testing.T) {
	for file, want := range map[string]string{
		"":                                   ``,
		"\n,,\n":                             ``,
		"a,b\n":                              ``,
		"a,a,\n1,2,3\n":                      `{"a":1,"a_2":2,"column_3":3}`,
		"a,a,a_2\nx,y,z\n":                   `{"a":"x","a_3":"y","a_2":"z"}`,
		"id,Id,net-kg,net kg,9th\n1,2,3,4,5": `{"id":1,"Id":2,"net-kg":3,"net kg":4,"9th":5}`,
		",name\n0,x\n":                       `{"column_1":0,"name":"x"}`,
		"0,1\n5,6\n":                         `{"0":5,"1":6}`,
		"country,2023,2024\nChile,1,2\n":     `{"country":"Chile","2023":1,"2024":2}`,
		"#,name\n1,x\n":                      `{"#":1,"name":"x"}`,
		"id,tags\n1,a;b\n":                   `{"id":1,"tags":"a;b"}`,
		"name, first\tage\nLee, Ann\t3\n":    `{"name, first":"Lee, Ann","age":3}`,
		"a, b\n1,x \n":                       `{"a":1,"b":"x "}`,
		"street address\n12 Main\n":          `{"street address":"12 Main"}`,
		"start time\n2024-01-31 08:00:00\n":  `{"start time":"2024-01-31T08:00:00"}`,
		"a;b\n0,5;1,234\n":                   `{"a":0.5,"b":1.234}`,
		"\"two\nlines\",b\n1,2\n":            `{"two\nlines":1,"b":2}`,
		"Names,\n,\nname,city\nAnn,Oslo\n":   `{"name":"Ann","city":"Oslo"}`,
		"# one\n# two\nname\tcity\nAnn\tRio\nBo\tRome\n#3\tGoa": "{\"name\":\"Ann\",\"city\":\"Rio\"}\n{\"name\":\"Bo\",\"city\":\"Rome\"}\n{\"name\":\"#3\",\"city\":\"Goa\"}",
		"# from the shop\nname,city\nAnn,Rio":                   `{"name":"Ann","city":"Rio"}`,
	} {
		r := decode(t, csv.Decoder{}, input(file))
		assert.Equal(t, want, strings.Join(r.Lines(), "\n"), "%q", file)
		assert.Empty(t, r.Rejects, "%q", file)
	}
}

func TestAnAmbiguousFileNamesTheKeyThatSettlesIt(t *testing.T) {
	for _, c := range []struct {
		file, cause, key string
		fixed            csv.Decoder
		first            string
	}{
		{"d\n01/02/2024\n", `line 2: column "d": the order of day and month`, "source.csv.date.order", csv.Decoder{DateOrder: "MDY"}, `{"d":"2024-01-02"}`},
		{"d\n13/02/2024\n02/13/2024\n", "line 2 has the day first and line 3 the month", "source.csv.date.order", csv.Decoder{DateOrder: "dmy"}, `{"d":"2024-02-13"}`},
		{"d\n1/31/49\n", "two digits", "source.csv.date.first.year", csv.Decoder{DateOrder: "mdy", FirstYear: 1950}, `{"d":"2049-01-31"}`},
		{"d\n31-Jan-50\n", "two digits", "source.csv.date.first.year", csv.Decoder{FirstYear: 1950}, `{"d":"1950-01-31"}`},
		{"d\n24/01/31\n", "two digits", "source.csv.date.order", csv.Decoder{DateOrder: "ymd", FirstYear: 2000}, `{"d":"2024-01-31"}`},
		{"d\n1/2/10\n", "two digits", "source.csv.text.columns", csv.Decoder{TextColumns: []string{"D"}}, `{"d":"1/2/10"}`},
		{"a;n\nx;1.234\n", "could be 1.234 or 1234", "source.csv.decimal", csv.Decoder{Decimal: "comma"}, `{"a":"x","n":1234}`},
		{"n\n\"1,234\"\n", "could be 1234 or 1.234", "source.csv.decimal", csv.Decoder{Decimal: "point"}, `{"n":1234}`},
		{"n\n\"1,10\"\n", "or a list", "source.csv.decimal", csv.Decoder{Decimal: "comma"}, `{"n":1.1}`},
		{"n\n1.234\n\"1.234,5\"\n", "comes before numbers with a decimal comma", "source.csv.decimal", csv.Decoder{Decimal: "comma"}, `{"n":1234.0}`},
		{"a;n\nx;0.5\nx;1.234\nx;0,5\n", "line 2 has a decimal point and line 4 a decimal comma", "source.csv.text.columns", csv.Decoder{TextColumns: []string{"*"}}, `{"a":"x","n":"0.5"}`},
		{"a;b,c\nx;y,z\n", "could be the delimiter", "source.csv.delimiter", csv.Decoder{Delimiter: ";"}, `{"a":"x","b,c":"y,z"}`},
		{"a b\n1 2\n", "between ' '", "source.csv.delimiter", csv.Decoder{Delimiter: "space"}, `{"a":1,"b":2}`},
		{"a~b\nx~y\n", "between '~'", "source.csv.delimiter", csv.Decoder{Delimiter: "~"}, `{"a":"x","b":"y"}`},
		{"Names\na;b\nx;y\n", "line 1 has one cell", "source.csv.skip.lines", csv.Decoder{SkipLines: 1}, `{"a":"x","b":"y"}`},
		{"Prices\n\nv\n1\n", "line 1 or on line 3", "source.csv.skip.lines=2", csv.Decoder{SkipLines: 2}, `{"v":1}`},
		{"Item,,Values\na,b,c\nx,y,1\n", "line 1 or on line 2", "source.csv.skip.lines=1", csv.Decoder{SkipLines: 1}, `{"a":"x","b":"y","c":1}`},
		{"1,bolt\n2,nut\n", "looks like data", "source.csv.header=false", csv.Decoder{Header: "false"}, `{"column_1":1,"column_2":"bolt"}`},
		{"1,bolt\n2,nut\n", "looks like data", "source.csv.columns", csv.Decoder{Columns: []string{"id", "name"}}, `{"id":1,"name":"bolt"}`},
		{"size,10\nx,2\n", "looks like data", "source.csv.header=true", csv.Decoder{Header: "true"}, `{"size":"x","10":2}`},
		{"a,w\n,kg\nx,1\ny,2\nz,3\n", "line 2 looks like units", "source.csv.skip.after.header", csv.Decoder{SkipAfterHeader: 1}, `{"a":"x","w":1}`},
		{"caf\xe9\n\x80\n", "not UTF-8", "source.encoding", csv.Decoder{Encoding: "windows-1252"}, `{"café":"€"}`},
		{utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, "a\n1\n"), "NUL", "source.encoding", csv.Decoder{Encoding: "utf-16le"}, `{"a":1}`},
		{"a\tb\n\"x\t1\n", "not closed", "source.csv.quote=none", csv.Decoder{Quote: "none"}, `{"a":"\"x","b":1}`},
	} {
		t.Run(c.cause, func(t *testing.T) {
			_, err := formattest.Decode(t.Context(), csv.Decoder{}, input(c.file))
			assert.ErrorContains(t, err, c.cause)
			assert.ErrorContains(t, err, c.key)
			assert.Equal(t, c.first, decode(t, c.fixed, input(c.file)).Lines()[0])
		})
	}
}

func TestSettings(t *testing.T) {
	for _, c := range []struct {
		dec        csv.Decoder
		file, want string
	}{
		{csv.Decoder{Escape: `\`}, `v` + "\n" + `"a\"b\\c\d"`, `"a\"b\\c\\d"`},
		{csv.Decoder{Quote: "'"}, "v\n'a,''b'", `"a,'b"`},
		{csv.Decoder{Trim: true}, "v\n x \n\" y \"", `"x" " y "`},
		{csv.Decoder{NullValues: []string{"NA"}}, "v\nNA\n1\n", `null 1`},
		{csv.Decoder{NullValues: []string{"NA"}}, "v\nNA\n\"NA\"\nx\n", `null "NA" "x"`},
		{csv.Decoder{KeepEmptyRows: true}, "v\n1\n\n2\n", `1 null 2`},
		{csv.Decoder{KeepEmptyRows: true}, "v,k\n1,x\n\n,\n", `1 null`},
	} {
		assert.Equal(t, c.want, values(decode(t, c.dec, input(c.file)), 0), "%q", c.file)
	}
}

func TestADateInAnotherOrderThanTheOneSetIsRejected(t *testing.T) {
	r := decode(t, csv.Decoder{DateOrder: "dmy"}, input("d\n01/02/2024\n02/13/2024\n"))
	assert.Equal(t, `"2024-02-01"`, values(r, 0))
	require.Len(t, r.Rejects, 1)
	assert.ErrorContains(t, r.Rejects[0].Reason, "source.csv.date.order")
}
