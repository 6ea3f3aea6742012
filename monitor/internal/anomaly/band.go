// Package anomaly judges a run by the job's earlier ones.
package anomaly

import (
	"math"
	"slices"
)

// Window is how many earlier runs make up what is usual.
const Window = 40

// band is where a series of positive figures usually lies. Centre and spread are of
// their logarithms, since times and volumes vary by factors.
type band struct {
	centre, spread float64
	doubt          float64 // above 1, the more so the fewer the figures
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// middle returns the mean and the standard deviation, leaving out what is far from the
// median and more than near away: earlier incidents must not become the norm.
func middle(values []float64, near float64) (mean, deviation float64) {
	centre := median(values)
	distances := each(values, func(v float64) float64 { return math.Abs(v - centre) })
	reach := max(near, 5*median(distances))
	kept := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return math.Abs(v-centre) > reach })
	for _, v := range kept {
		mean += v / float64(len(kept))
	}
	for _, v := range kept {
		deviation += (v - mean) * (v - mean) / float64(max(1, len(kept)-1))
	}
	return mean, math.Sqrt(deviation)
}

func each[T any](items []T, figure func(T) float64) []float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = figure(item)
	}
	return values
}

func logOf(v float64) float64 { return math.Log(max(v, 1e-6)) }

func bandOf(values []float64) band {
	centre, spread := middle(each(values, logOf), math.Ln2)
	return band{centre, spread, math.Sqrt(1 + 1/float64(len(values)))}
}

func (b band) usual() float64 { return math.Exp(b.centre) }

// offset returns the logarithm of how many times the usual a value is.
func (b band) offset(value float64) float64 { return logOf(value) - b.centre }

// wide is the offset that noise all but never reaches, and at least that of a factor.
func (b band) wide(factor float64) float64 { return b.doubt * max(math.Log(factor), 4.5*b.spread) }

// sharp is the limit for a slowdown, which must not be missed. Up to a spread of 0.25 it
// is the factor alone, which by default lies between the noise and a threefold
// slowdown. Beyond that it tends to 4 standard deviations.
func (b band) sharp(factor float64) float64 { return b.doubt * max(math.Log(factor), 4*b.spread-0.4) }
