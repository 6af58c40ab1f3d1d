package window

import "time"

// learn adapts the width to a read that has just ended well. The window's mutex is held.
func (w *Window) learn(r *read, now time.Time) {
	took := now.Sub(r.started)
	w.noteUsual(r.kind, took)
	// A short stall, as of a busy machine, is soon forgotten. A provider that waited to retry is not.
	if w.unexplained && r.started.Before(w.narrowedAt) && took > heldFactor*max(w.usual[r.kind], quickRead) {
		w.unexplained = false
		w.throttlings++
	}
	slow, late := w.overdue(now)
	obstacle := w.guard.obstacle()
	switch {
	case late >= fewestLate && late*lateShare >= int(w.width):
		if w.narrow(max(w.base, int(w.width)/4), Slowed) {
			w.unexplained = true
		}
	case obstacle != "":
		w.narrow(w.base, obstacle)
	case len(w.queue) == 0:
	case slow*lateShare >= len(w.admitted) || r.started.Before(w.narrowedAt):
	default:
		w.width = min(w.width+w.step(), Widest)
	}
}

// timeAtBase is how long a read would have taken with no more running than the base width allows.
func (w *Window) timeAtBase(r *read, now time.Time) time.Duration {
	took := now.Sub(r.started)
	if usual, seen := w.usual[r.kind]; seen {
		return min(took, time.Duration(slowFactor*float64(usual)))
	}
	return took
}

// step is how much one good read widens the window. At first the width grows by half with each full window of reads.
// Once the service has throttled, it grows by one, and by less after each further time.
func (w *Window) step() float64 {
	if w.throttlings == 0 {
		return 0.5
	}
	return 1 / w.width / float64(w.throttlings*w.throttlings)
}

// noteUsual updates the usual time of a type's reads. It falls quickly and rises slowly, so that a service under load
// does not become the norm.
func (w *Window) noteUsual(kind string, took time.Duration) {
	usual, seen := w.usual[kind]
	switch {
	case !seen:
		usual = took
	case took < usual:
		usual -= (usual - took) / 4
	default:
		usual += min(took-usual, usual) / 256
	}
	w.usual[kind] = usual
	w.slowest = max(w.slowest, usual)
}

// overdue counts the running reads that are slow, and those of them that are late.
// Reads from before the last narrowing do not count, since that narrowing was the response to them.
func (w *Window) overdue(now time.Time) (slow, late int) {
	for _, r := range w.admitted {
		if r.started.IsZero() || r.started.Before(w.narrowedAt) {
			continue
		}
		usual, seen := w.usual[r.kind]
		if !seen {
			usual = w.slowest
		}
		factor := float64(now.Sub(r.started)) / float64(max(usual, quickRead))
		if factor > slowFactor {
			slow++
		}
		if factor > lateFactor {
			late++
		}
	}
	return slow, late
}

// narrow reports whether the window was wider than it is now.
func (w *Window) narrow(to int, reason Reason) bool {
	from := int(w.width)
	w.width = float64(to)
	if from <= to {
		return false
	}
	w.narrowedAt = time.Now()
	w.narrowings = append(w.narrowings, Narrowing{At: w.narrowedAt, From: from, To: to, Reason: reason})
	return true
}
