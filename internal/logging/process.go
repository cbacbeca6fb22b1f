package logging

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"google.golang.org/grpc/grpclog"
)

// Adopt sends to logger what gRPC and package log would write to standard error. Both keep their
// loggers in globals, so only a program's main path may call it, before it uses gRPC.
func Adopt(logger *slog.Logger) {
	slog.SetDefault(logger)
	grpclog.SetLoggerV2(grpcLogger{logger.With("library", "grpc")})
}

// grpcLogger drops gRPC's informational messages, which tell of each connection's every change of state.
type grpcLogger struct{ to *slog.Logger }

func (grpcLogger) V(int) bool           { return false }
func (grpcLogger) Info(...any)          {}
func (grpcLogger) Infoln(...any)        {}
func (grpcLogger) Infof(string, ...any) {}

func (l grpcLogger) Warning(args ...any)            { l.log(slog.LevelDebug, fmt.Sprint(args...)) }
func (l grpcLogger) Warningln(args ...any)          { l.log(slog.LevelDebug, fmt.Sprintln(args...)) }
func (l grpcLogger) Warningf(f string, args ...any) { l.log(slog.LevelDebug, fmt.Sprintf(f, args...)) }
func (l grpcLogger) Error(args ...any)              { l.log(slog.LevelWarn, fmt.Sprint(args...)) }
func (l grpcLogger) Errorln(args ...any)            { l.log(slog.LevelWarn, fmt.Sprintln(args...)) }
func (l grpcLogger) Errorf(f string, args ...any)   { l.log(slog.LevelWarn, fmt.Sprintf(f, args...)) }
func (l grpcLogger) Fatal(args ...any)              { l.fatal(fmt.Sprint(args...)) }
func (l grpcLogger) Fatalln(args ...any)            { l.fatal(fmt.Sprintln(args...)) }
func (l grpcLogger) Fatalf(f string, args ...any)   { l.fatal(fmt.Sprintf(f, args...)) }

func (l grpcLogger) log(level slog.Level, message string) {
	l.to.Log(context.Background(), level, strings.TrimSpace(message))
}

func (l grpcLogger) fatal(message string) {
	l.log(slog.LevelError, message)
	os.Exit(1) // gRPC requires it
}
