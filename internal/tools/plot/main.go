// Command plot reads the CSV of "l5 bench" and draws, as SVG, each case's rate
// as a multiple of TCP's.
package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"html"
	"io"
	"log"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

func main() {
	log.SetFlags(0)
	svg, err := draw(os.Stdin)
	if err != nil {
		log.Fatal("plot: ", err)
	}
	fmt.Print(svg)
}

const (
	left, right, top = 230, 770, 50
	rowHeight        = 22
	least, most      = 0.1, 100.0 // the ends of the logarithmic axis
)

type series struct{ transport, label, colour string }

// Later ones are drawn on top.
var drawn = []series{{"unix", "Unix socket", "#e69f00"}, {"floor", "bare ring", "#999999"}, {"shm", "l5net", "#0072b2"}}

func x(ratio float64) float64 {
	return left + (right-left)*math.Log(min(max(ratio, least), most)/least)/math.Log(most/least)
}

// read returns the cases in their order, and each one's ratios by transport.
func read(in io.Reader) (cases []string, ratios map[string]map[string]float64, err error) {
	rows, err := csv.NewReader(in).ReadAll()
	if err != nil {
		return nil, nil, err
	}
	if len(rows) < 2 || slices.Index(rows[0], "ratio_to_tcp") < 4 {
		return nil, nil, errors.New("the input is not the CSV of l5 bench")
	}
	column := slices.Index(rows[0], "ratio_to_tcp")
	ratios = map[string]map[string]float64{}
	for _, row := range rows[1:] {
		ratio, err := strconv.ParseFloat(row[column], 64)
		if err != nil || strings.HasPrefix(row[0], "paced") { // its rate is fixed
			continue
		}
		name := fmt.Sprintf("%s, %s B, %s conn.", row[0], row[2], row[3])
		if ratios[name] == nil {
			cases, ratios[name] = append(cases, name), map[string]float64{}
		}
		ratios[name][row[1]] = ratio
	}
	return cases, ratios, nil
}

func draw(in io.Reader) (string, error) {
	cases, ratios, err := read(in)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	add := func(line string) { b.WriteString(line + "\n") }
	text := func(x float64, y int, anchor, s string) {
		add(fmt.Sprintf(`<text x="%.0f" y="%d" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(s)))
	}
	dot := func(x float64, y int, colour string) {
		add(fmt.Sprintf(`<circle cx="%.1f" cy="%d" r="5" fill="%s"/>`, x, y, colour))
	}
	line := func(x1 float64, y1 int, x2 float64, y2 int, colour string) {
		add(fmt.Sprintf(`<path d="M%.1f %dL%.1f %d" stroke="%s"/>`, x1, y1, x2, y2, colour))
	}

	bottom := top + rowHeight*len(cases)
	add(fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`, right+70, bottom+50))
	add(`<rect width="100%" height="100%" fill="white"/>`)
	for i, s := range drawn {
		dot(float64(left+130*i), 20, s.colour)
		text(float64(left+130*i+10), 24, "start", s.label)
	}
	for _, tick := range []float64{0.1, 0.3, 1, 3, 10, 30, 100} {
		line(x(tick), top-rowHeight/2, x(tick), bottom, "#dddddd")
		text(x(tick), bottom+16, "middle", fmt.Sprintf("%g×", tick))
	}
	line(x(1), top-rowHeight/2, x(1), bottom, "black")
	text((left+right)/2, bottom+38, "middle", "messages a second, as a multiple of TCP loopback's")
	for i, name := range cases {
		y := top + rowHeight*i
		text(left-12, y+4, "end", name)
		if ratio, ok := ratios[name]["shm"]; ok {
			line(x(1), y, x(ratio), y, drawn[len(drawn)-1].colour)
			text(right+60, y+4, "end", fmt.Sprintf("%.3g×", ratio))
		}
		for _, s := range drawn {
			if ratio, ok := ratios[name][s.transport]; ok {
				dot(x(ratio), y, s.colour)
			}
		}
	}
	add("</svg>")
	return b.String(), nil
}
