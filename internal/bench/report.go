package main

import (
	"fmt"
	"slices"
)

// report prints a table in Markdown.
func (b *bench) report(title string, contenders []contender, samples [][]figures) {
	fmt.Fprintf(b.out, "\n### %s\n\n", title)
	fmt.Fprintln(b.out, "| | Wall s | CPU s | Peak MB | Output MB | Files | First row ÷ this: wall, CPU, memory |")
	fmt.Fprintln(b.out, "|---|--:|--:|--:|--:|--:|---|")
	first := medians(samples[0])
	for i, c := range contenders {
		m, name, ratios := medians(samples[i]), c.name, ""
		if m.Note != "" {
			name += ": " + m.Note
		}
		if i > 0 {
			ratios = fmt.Sprintf("%.2f, %.2f, %.2f", first.Wall/m.Wall, first.CPU/m.CPU, first.Memory/m.Memory)
		}
		fmt.Fprintf(b.out, "| %s | %.2f | %.2f | %.0f | %.1f | %.0f | %s |\n", name, m.Wall, m.CPU, m.Memory, m.Output, m.Files, ratios)
	}
}

func medians(samples []figures) figures {
	median := func(of func(figures) float64) float64 {
		values := make([]float64, len(samples))
		for i, f := range samples {
			values[i] = of(f)
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return figures{
		Wall:   median(func(f figures) float64 { return f.Wall }),
		CPU:    median(func(f figures) float64 { return f.CPU }),
		Memory: median(func(f figures) float64 { return f.Memory }),
		Output: median(func(f figures) float64 { return f.Output }),
		Files:  median(func(f figures) float64 { return f.Files }),
		Note:   samples[0].Note,
	}
}
