package storage

// AwaitWrites returns once the writes begun before it have ended, which on a hung disk is never.
func (l *Log) AwaitWrites() {
	l.writing.Lock()
	defer l.writing.Unlock()
}
