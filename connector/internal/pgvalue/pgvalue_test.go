package pgvalue_test

import (
	"context"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/connector/internal/pgvalue"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
)

func Example() {
	column := pgvalue.Of(pgtype.Int4ArrayOID, -1)
	v, _ := column.DecodeText([]byte("{1,NULL}"), new(record.Arena))
	fmt.Println(column.Type, string(column.Type.AppendJSON(nil, v)))
	// Output: list<int32> [1,null]
}

func TestBothFormatsAgreeWithTheServer(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), testenv.Var(t, "POSTGRES")+"&timezone=Asia/Kolkata")
	require.NoError(t, err)
	defer conn.Close(context.Background())
	// An expression, Weir's type, and the value as JSON, or "!" if it is unfit.
	for _, c := range [][3]string{
		{"false", "bool", "false"},
		{"(-7)::int2", "int32", "-7"},
		{"'NaN'::float4", "float32", `"NaN"`},
		{"5e-324::float8", "float64", "5e-324"},
		{"12000::numeric(2,-3)", "decimal(5,0)", "12000"},
		{"0.00012::numeric(2,5)", "decimal(5,5)", "0.00012"},
		{"0::numeric(9,2)", "decimal(9,2)", "0.00"},
		{"1::numeric(77,0)", "string", `"1"`},
		{`'\x'::bytea`, "bytes", `""`},
		{"'1969-12-31'::date", "date", `"1969-12-31"`},
		{"'00:00:00.000001'::time", "time", `"00:00:00.000001"`},
		{"'1500-03-01 00:00:00.5'::timestamp", "timestamp", `"1500-03-01T00:00:00.5"`},
		{"'1969-12-31 23:30:00Z'::timestamptz", "timestamptz", `"1969-12-31T23:30:00Z"`},
		{`'[9007199254740993]'::jsonb`, "json", "[9007199254740993]"},
		{`ARRAY['a"\', '', NULL, 'NULL']`, "list<string>", `["a\"\\","",null,"NULL"]`},
		{"'{}'::date[]", "list<date>", "[]"},
		{"'{-1.5}'::numeric(3,2)[]", "list<decimal(3,2)>", "[-1.50]"},
		{"'1 day'::interval", "string", `"1 day"`},
		{"'{{1,2},{3,NULL}}'::int[]", "list<int32>", "!"},
		{"'{infinity}'::date[]", "list<date>", "!"},
		{"'294276-01-01'::timestamp", "timestamp", "!"},
		{"'NaN'::numeric(3,1)", "decimal(3,1)", "!"},
	} {
		for format := range int16(2) {
			result := conn.ExecParams(t.Context(), "SELECT "+c[0], nil, nil, nil, []int16{format}).Read()
			require.NoError(t, result.Err)
			field := result.FieldDescriptions[0]
			column := pgvalue.Of(field.DataTypeOID, field.TypeModifier)
			assert.Equal(t, c[1], column.Type.String(), c[0])
			decode := column.DecodeText
			if format == pgtype.BinaryFormatCode {
				if decode = column.DecodeBinary; !column.Binary {
					continue
				}
			}
			v, err := decode(result.Rows[0][0], new(record.Arena))
			got := string(column.Type.AppendJSON(nil, v))
			spelled := pgvalue.AppendText([]byte{}, v)
			if err != nil {
				var unfit *pgvalue.Unfit
				require.ErrorAs(t, err, &unfit)
				got, spelled = "!", []byte(unfit.Text)
			}
			assert.Equal(t, c[2], got, "%s in format %d", c[0], format)

			same := conn.ExecParams(t.Context(), "SELECT $1 = "+c[0], [][]byte{spelled}, []uint32{field.DataTypeOID}, nil, nil).Read()
			require.NoError(t, same.Err)
			assert.Equal(t, "t", string(same.Rows[0][0]), "%s reads back from %s", c[0], spelled)
		}
	}
}

// The binary form comes from pgx's encoder.
func TestNumerics(t *testing.T) {
	types := pgtype.NewMap()
	rapid.Check(t, func(t *rapid.T) {
		precision := rapid.IntRange(1, record.MaxPrecision).Draw(t, "precision")
		scale := rapid.IntRange(0, precision).Draw(t, "scale")
		digits := rapid.StringOfN(rapid.SampledFrom([]rune("0001599")), 1, precision, -1).Draw(t, "digits")
		digits += strings.Repeat("0", rapid.IntRange(0, precision-len(digits)).Draw(t, "zeros"))
		unscaled, _ := new(big.Int).SetString(rapid.SampledFrom([]string{"", "-"}).Draw(t, "sign")+digits, 10)
		src, err := types.Encode(pgtype.NumericOID, pgtype.BinaryFormatCode, pgtype.Numeric{Int: unscaled, Exp: int32(-scale), Valid: true}, nil)
		require.NoError(t, err)

		v, err := pgvalue.Of(pgtype.NumericOID, int32(precision<<16|scale)+4).DecodeBinary(src, nil)
		require.NoError(t, err)
		require.Equal(t, unscaled.String(), v.BigUnscaled().String())
		require.Equal(t, scale, v.Scale())
	})
}
