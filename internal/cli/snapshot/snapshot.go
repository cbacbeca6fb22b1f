// Package snapshot holds dfnode snapshot.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/backup"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Command returns dfnode snapshot.
func Command(a *core.App) *cobra.Command {
	return core.Group("snapshot", "Back up and restore the cluster's state", saveCommand(a), inspectCommand(a), restoreCommand(a))
}

func saveCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "save FILE", Short: "Save the whole state to a file", Args: core.Arguments(1, 1),
		Long: `Save the whole state, with every write acknowledged so far, while the cluster goes on serving.
FILE appears only once it is complete and checked; - is standard output. --timeout limits each silence.`,
		Example: "  dfnode snapshot save monday.backup\n  dfnode snapshot save - | zstd > monday.backup.zst",
	}
	var options client.SaveOptions
	cmd.Flags().BoolVar(&options.Stale, "stale", false, "save the first node to answer: needs no quorum, and may lack recent writes")
	keep := cmd.Flags().Uint16("keep", 1, "`count` of backups to keep: earlier ones become FILE.1, FILE.2 and so on")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		if *keep == 0 || *keep > 1 && args[0] == "-" {
			return fault.Invalid.Errorf("--keep must be at least 1, and needs a file")
		}
		var info client.SnapshotInfo
		save := func(w io.Writer) (err error) {
			t := beginTransfer(ctx, a, s)
			defer t.end()
			info, err = s.SaveSnapshot(t.ctx, core.WriterFunc(func(data []byte) (int, error) { return t.step(w.Write, data) }), options)
			return err
		}
		if args[0] == "-" && a.Out.Terminal {
			return fault.Invalid.Errorf("a backup is not for a terminal; name a file, or redirect the output")
		} else if args[0] == "-" {
			return save(a.Out)
		}
		if err := writeWhole(args[0], func(w io.Writer) error {
			if err := save(w); err != nil {
				return err
			}
			return rotate(args[0], int(*keep))
		}); err != nil {
			return err
		}
		a.Out.Result(backup.Info(info), "Saved %s at index %d to %s.", core.ObjectCounts(info.Objects), info.Index, core.Label(args[0]))
		return nil
	})
}

func inspectCommand(a *core.App) *cobra.Command {
	return &cobra.Command{
		Use: "inspect [FILE]", Short: "Check a backup and say what it holds", Args: core.Arguments(0, 1),
		Long:    "Check a backup's checksum, and say what it holds. This needs no cluster.",
		Example: "  dfnode snapshot inspect monday.backup",
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := a.OpenInput(args)
			if err != nil {
				return err
			}
			defer file.Close()
			info, err := client.InspectSnapshot(file)
			if err != nil {
				return err
			}
			a.Out.Result(backup.Info(info), "Saved:     %s, by dfnode %s\nCluster:   %s, at index %d and format level %d\nHolds:     %s, %s\nChecksum:  correct",
				info.SavedAt.Format(time.RFC3339), core.Label(info.Version), core.Label(info.ClusterID), info.Index, info.FormatLevel,
				core.ObjectCounts(info.Objects), core.Size(info.StateBytes))
			return nil
		},
	}
}

func restoreCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore [FILE]", Short: "Replace the running cluster's state with a backup", Args: core.Arguments(0, 1),
		Long: `Replace the state of the running cluster at --endpoints with a backup, on every node or on none.

Whatever was written after the backup is undone, so tuples taken since then come back. Waits, leases,
locks, claims and tasks end. Tokens, versions and generations continue above all earlier ones.`,
		Example: "  dfnode snapshot restore monday.backup\n  zstd -dc monday.backup.zst | dfnode snapshot restore --force",
	}
	var options client.RestoreOptions
	cmd.Flags().BoolVar(&options.Force, "force", false, "replace the state even if the cluster holds data")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		file, err := a.OpenInput(args)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := checkIfRereadable(file); err != nil {
			return err
		}
		t := beginTransfer(ctx, a, s)
		defer t.end()
		info, err := s.RestoreSnapshot(t.ctx, readerFunc(func(data []byte) (int, error) { return t.step(file.Read, data) }), options)
		if fault.Fact(err, fault.FactNeeds) == "force" {
			return fmt.Errorf("%w, with --force", err)
		} else if err != nil {
			return err
		}
		a.Out.Result(backup.Info(info), "Restored %s, as of %s.", core.ObjectCounts(info.Objects), info.SavedAt.Format(time.RFC3339))
		return nil
	})
}

// checkIfRereadable spares the cluster the upload of a damaged file. The leader checks it in any case.
func checkIfRereadable(input io.Reader) error {
	file, isFile := input.(*os.File)
	if !isFile {
		return nil
	}
	if stat, err := file.Stat(); err != nil || !stat.Mode().IsRegular() {
		return err
	}
	if _, err := client.InspectSnapshot(file); err != nil {
		return err
	}
	_, err := file.Seek(0, io.SeekStart)
	return err
}

// rotate makes room for a backup that is complete.
func rotate(path string, keep int) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if stat, _ := os.Stat(path); keep < 2 || stat == nil || !stat.Mode().IsRegular() {
		return nil
	}
	older := func(n int) string { return fmt.Sprint(path, ".", n) }
	for n := keep - 2; n > 0; n-- {
		if err := os.Rename(older(n), older(n+1)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Rename(path, older(1))
}
