package main

import (
	"stockade/profiles"
	"stockade/supervisor"
)

// showUnproven warns that grants which look complete may not be.
func showUnproven(t *terminal, settings supervisor.Settings) {
	for _, values := range settings {
		for _, v := range values {
			if profiles.Unproven(v.Source) {
				t.field("  unproven", labelColumns, t.paint(yellow, "%s was never tried with its server, and may lack a grant", v.Source))
				return
			}
		}
	}
}
