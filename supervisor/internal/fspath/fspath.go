// Package fspath is another name for a part of package files.
package fspath

import "stockade/internal/files"

// See package files.
var Within, WithinAny, Abs = files.Within, files.WithinAny, files.Abs
