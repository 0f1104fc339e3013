package files

import "testing"

func TestWithin(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a", "/a"}: true, {"/a/b", "/a"}: true, {"/a", "/"}: true,
		{"/ab", "/a"}: false, {"/", "/a"}: false, {"/a", ""}: false, {"", "/"}: false, {"", ""}: false,
	} {
		if Within(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func TestAbs(t *testing.T) {
	for path, want := range map[string]string{"~": "/home", "~/a/": "/home/a", "~a": "/dir/~a", "/a/../b": "/b", ".": "/dir"} {
		if got := Abs(path, "/home", "/dir"); got != want {
			t.Errorf("%q is %q, want %q", path, got, want)
		}
	}
}
