package fsutil

import "golang.org/x/sys/unix"

const hugePage = 2 << 20

// preferHugePages is only advice. The runtime puts a slice this large at the start of a page, as the call needs.
func preferHugePages(buffer []byte) {
	if len(buffer) >= 2*hugePage {
		_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE)
	}
}
