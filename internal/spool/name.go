package spool

import "path"

// Owns reports whether a file's name is that of a spool file.
func Owns(name string) bool { return path.Dir(name) == folder }
