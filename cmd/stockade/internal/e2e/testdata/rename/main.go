// Command rename renames a file, and fails in Go's words.
package main

import (
	"log"
	"os"
)

func main() {
	if err := os.Rename(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
