//go:build !linux

package fsutil

func preferHugePages([]byte) {}
