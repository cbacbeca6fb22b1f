// Package logging routes the logs of libraries to log/slog.
//
// Libraries speak one level lower than they ask for: their routine messages are
// detail to an operator, and they recover from their errors. dfnode reports the
// events that matter itself.
package logging

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// HCLog adapts logger for hashicorp/raft.
func HCLog(logger *slog.Logger) hclog.Logger {
	return hcLogger{Logger: hclog.NewNullLogger(), to: logger}
}

type hcLogger struct {
	hclog.Logger
	to *slog.Logger
}

func (l hcLogger) Trace(msg string, args ...any) { l.Log(hclog.Trace, msg, args...) }
func (l hcLogger) Debug(msg string, args ...any) { l.Log(hclog.Debug, msg, args...) }
func (l hcLogger) Info(msg string, args ...any)  { l.Log(hclog.Info, msg, args...) }
func (l hcLogger) Warn(msg string, args ...any)  { l.Log(hclog.Warn, msg, args...) }
func (l hcLogger) Error(msg string, args ...any) { l.Log(hclog.Error, msg, args...) }

func (l hcLogger) With(args ...any) hclog.Logger  { return HCLog(l.to.With(plain(args)...)) }
func (l hcLogger) Named(string) hclog.Logger      { return l }
func (l hcLogger) ResetNamed(string) hclog.Logger { return l }

func (l hcLogger) Log(from hclog.Level, msg string, args ...any) {
	level := slog.LevelDebug
	if from >= hclog.Error && !routine(args) {
		level = slog.LevelWarn
	}
	if l.to.Enabled(context.Background(), level) {
		l.to.Log(context.Background(), level, msg, plain(args)...)
	}
}

// Reported marks an error that has been logged already, so a library's
// repetitions of it are only detail.
func Reported(err error) error { return reportedError{err} }

type reportedError struct{ error }

func (e reportedError) Unwrap() error { return e.error }

// routine reports whether a message is about a reported error, or work that was stopped on purpose.
func routine(args []any) bool {
	for _, arg := range args {
		if err, ok := arg.(error); ok && (errors.Is(err, context.Canceled) || errors.As(err, new(reportedError))) {
			return true
		}
	}
	return false
}

// plain renders the values that only hclog knows how to print.
func plain(args []any) []any {
	out := make([]any, len(args))
	for i, arg := range args {
		out[i] = arg
		switch v := arg.(type) {
		case hclog.Format:
			if len(v) > 0 {
				out[i] = fmt.Sprintf(fmt.Sprint(v[0]), v[1:]...)
			}
		case fmt.Stringer:
			out[i] = fmt.Sprint(v)
		}
	}
	return out
}

// Std adapts logger for memberlist, whose lines start with a level such as "[ERR]".
func Std(logger *slog.Logger) *log.Logger {
	return log.New(lineWriter{logger}, "", 0)
}

type lineWriter struct{ to *slog.Logger }

func (w lineWriter) Write(p []byte) (int, error) {
	level, msg := slog.LevelDebug, strings.TrimSpace(string(p))
	if tag, rest, ok := strings.Cut(msg, "] "); ok && strings.HasPrefix(tag, "[") {
		msg = rest
		// A failed ping is how memberlist learns of any restart.
		if strings.HasPrefix(tag, "[ERR") && !strings.Contains(msg, " ping") {
			level = slog.LevelWarn
		}
	}
	w.to.Log(context.Background(), level, msg)
	return len(p), nil
}
