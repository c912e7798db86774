package kernel

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// maxIdle is how many prepared copies of a routine are kept.
const maxIdle = 8

// routine runs a fixed query that turns one text into another. Every new statement needs
// a few, and preparing one takes about as long as running it, so they stay prepared.
func (k *Kernel) routine(ctx context.Context, settings Settings, sql, arg string) (text string, err error) {
	if settings.Context != nil || settings.TimeZone != "" && settings.TimeZone != DefaultTimeZone {
		return k.text(ctx, settings, sql, arg)
	}
	s := k.takeIdle(sql)
	if s == nil {
		if s, err = k.Query(ctx, Settings{}, sql, arg); err != nil {
			return "", err
		}
	} else {
		s.conn.ctx = ctx
		s.conn.watch()
		err = s.execute([]string{arg})
	}
	if err == nil {
		err = s.Each(func(batch arrow.RecordBatch) error {
			text = strings.Clone(batch.Column(0).ValueStr(0))
			return nil
		})
	}
	s.endResult()
	s.conn.stopWatching()
	s.conn.stopWatching = func() {}
	if err != nil || ctx.Err() != nil || !k.keepIdle(sql, s) {
		s.Close()
	}
	return text, err
}

func (k *Kernel) takeIdle(sql string) (s *Stream) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if n := len(k.idle[sql]); n > 0 {
		s, k.idle[sql] = k.idle[sql][n-1], k.idle[sql][:n-1]
	}
	return s
}

func (k *Kernel) keepIdle(sql string, s *Stream) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.idle == nil || len(k.idle[sql]) == maxIdle {
		return false
	}
	k.idle[sql] = append(k.idle[sql], s)
	return true
}
