// Command report reads the results that run.sh gathers, and prints the median
// and the range of each figure over its rounds.
//
//	report [-chart FILE] <RESULTS
package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

type figure struct{ server, benchmark, unit string }

// results holds the rounds of each figure, in the order in which the figures came.
type results struct {
	figures []figure
	rounds  map[figure][]float64
}

func main() {
	chart := flag.String("chart", "", "draw the time per number into this SVG `file`")
	flag.Parse()
	r, err := read(os.Stdin)
	if err == nil {
		err = r.print(os.Stdout)
	}
	if err == nil && *chart != "" {
		err = r.draw(*chart)
	}
	if err != nil {
		log.Fatal(err)
	}
}

var resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.+)`)

// read takes the output of go test, in which a line "server: NAME" precedes each server's part.
func read(input io.Reader) (*results, error) {
	r := &results{rounds: map[figure][]float64{}}
	var server string
	lines := bufio.NewScanner(input)
	for lines.Scan() {
		if name, ok := strings.CutPrefix(lines.Text(), "server: "); ok {
			server = name
		}
		match := resultLine.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		for pair := range slices.Chunk(strings.Fields(match[2]), 2) {
			value, err := strconv.ParseFloat(pair[0], 64)
			if err != nil {
				return nil, err
			}
			f := figure{server, match[1], pair[1]}
			if r.rounds[f] == nil {
				r.figures = append(r.figures, f)
			}
			r.rounds[f] = append(r.rounds[f], value)
		}
	}
	return r, lines.Err()
}

func (r *results) print(output io.Writer) error {
	table := tabwriter.NewWriter(output, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVER\tBENCHMARK\tFIGURE\tMEDIAN\tRANGE")
	for _, f := range r.figures {
		rounds := r.rounds[f]
		lowest, highest := slices.Min(rounds), slices.Max(rounds)
		spread := f.text(lowest) + " to " + f.text(highest)
		if len(rounds) == 1 {
			spread = "one round"
		} else if strings.HasPrefix(f.unit, "speed:") && lowest <= 1 && 1 <= highest {
			spread += ", level"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", f.server, f.benchmark,
			strings.Replace(f.unit, "ns/op", "time", 1), f.text(median(rounds)), spread)
	}
	return table.Flush()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// text prints a time or a fraction with three significant digits, and a count in full.
func (f figure) text(value float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value), 64)
	switch isTime := strings.HasPrefix(f.unit, "ns/op"); {
	case isTime && rounded < 1000:
		return fmt.Sprint(rounded, "ns")
	case isTime:
		return time.Duration(rounded).String()
	case value >= 100:
		rounded = math.Round(value)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
