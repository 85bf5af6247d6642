package gocmd_test

import _ "github.com/l5net/l5" // sets Source; the package's own tests cannot import it
