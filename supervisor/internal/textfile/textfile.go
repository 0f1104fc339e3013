// Package textfile is another name for a part of package files.
package textfile

import "stockade/internal/files"

// Read is [files.ReadText].
var Read = files.ReadText
