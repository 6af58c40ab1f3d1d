package view

import (
	"fmt"
	"time"

	"loam/internal/engine/timing"
	"loam/internal/engine/window"
	"loam/internal/view/term"
)

func seconds(d time.Duration) string { return fmt.Sprintf("%8.3fs", d.Seconds()) }

// Timings prints where the time went.
func (t *Text) Timings(stages []timing.Stage) {
	t.print(t.out, func(p page) {
		p.line()
		p.line(p.Paint(term.Bold, "Timings"))
		for _, stage := range stages {
			p.line(seconds(stage.Elapsed), "  ", stage.Name)
		}
		list := func(title string, costs []timing.Cost) {
			if len(costs) > 0 {
				p.line()
				p.line(p.Paint(term.Bold, title))
			}
			for _, cost := range costs {
				p.line(seconds(cost.Took), "  ", term.CleanLine(cost.Addr.String()))
			}
		}
		for _, stage := range stages {
			list("Slowest resources of the "+stage.Name, stage.Slowest)
			list("The critical path of the "+stage.Name+": each waited for the one above", stage.Path)
			notes := describeReads(stage)
			if len(notes) > 0 {
				p.line()
				p.line(p.Paint(term.Bold, "Reads of the "+stage.Name))
			}
			for _, line := range notes {
				p.line("  ", term.CleanLine(line))
			}
		}
	})
}

// describeReads tells how far the reads of a stage widened, and when and why they backed off.
func describeReads(stage timing.Stage) (lines []string) {
	because := map[window.Reason]string{
		window.Slowed:     "reads took twice their usual time",
		window.Doubted:    "a call failed, or a read found something missing",
		window.Unrepeated: "a call was due that cannot be repeated",
	}
	after := func(at time.Time) time.Duration { return at.Sub(stage.Start).Round(time.Millisecond) }
	for _, width := range stage.Widths {
		lines = append(lines, fmt.Sprintf("%s: at most %d at once", width.Provider, width.Peak))
		for _, n := range width.Narrowings {
			lines = append(lines, fmt.Sprintf("%s: from %d down to %d after %s, as %s",
				width.Provider, n.From, n.To, after(n.At), because[n.Reason]))
		}
	}
	for _, rest := range stage.Rests {
		lines = append(lines, fmt.Sprintf("a rest of %s after %s, as %s",
			rest.Took.Round(time.Millisecond), after(rest.At), because[rest.Reason]))
	}
	return lines
}

type costJSON struct {
	Addr    string  `json:"addr"`
	Seconds float64 `json:"elapsed_seconds"`
}

type narrowingJSON struct {
	After  float64       `json:"after_seconds"`
	From   int           `json:"from"`
	To     int           `json:"to"`
	Reason window.Reason `json:"reason"`
}

type widthJSON struct {
	Provider   string          `json:"provider"`
	Peak       int             `json:"most_at_once"`
	Narrowings []narrowingJSON `json:"narrowings,omitempty"`
}

type restJSON struct {
	After   float64       `json:"after_seconds"`
	Seconds float64       `json:"elapsed_seconds"`
	Reason  window.Reason `json:"reason"`
}

type stageJSON struct {
	Name    string      `json:"name"`
	Seconds float64     `json:"elapsed_seconds"`
	Slowest []costJSON  `json:"slowest"`
	Path    []costJSON  `json:"critical_path"`
	Reads   []widthJSON `json:"reads,omitempty"`
	Rests   []restJSON  `json:"rests,omitempty"`
}

// Timings writes the timings event.
func (j *JSON) Timings(stages []timing.Stage) {
	var encoded []stageJSON
	for _, stage := range stages {
		encoded = append(encoded, encodeStage(stage))
	}
	j.batch(func() { j.emit("info", "timings", "Timings", With("stages", encoded)) })
}

func encodeStage(s timing.Stage) stageJSON {
	stage := stageJSON{Name: s.Name, Seconds: s.Elapsed.Seconds(), Slowest: encodeCosts(s.Slowest), Path: encodeCosts(s.Path)}
	after := func(at time.Time) float64 { return at.Sub(s.Start).Seconds() }
	for _, w := range s.Widths {
		width := widthJSON{Provider: w.Provider.String(), Peak: w.Peak}
		for _, n := range w.Narrowings {
			width.Narrowings = append(width.Narrowings, narrowingJSON{after(n.At), n.From, n.To, n.Reason})
		}
		stage.Reads = append(stage.Reads, width)
	}
	for _, rest := range s.Rests {
		stage.Rests = append(stage.Rests, restJSON{after(rest.At), rest.Took.Seconds(), rest.Reason})
	}
	return stage
}

func encodeCosts(costs []timing.Cost) (encoded []costJSON) {
	for _, c := range costs {
		encoded = append(encoded, costJSON{c.Addr.String(), c.Took.Seconds()})
	}
	return encoded
}
