// Package fault is the one error type that reaches a caller: a stable code,
// the exit class it belongs to, and what to do next.
package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"bailinghub/stores"
)

// Class is the kind of outcome. Its value is the process exit code.
type Class int

// The exit classes. 2 belongs to the Go runtime.
const (
	Bug         Class = 1
	Invalid     Class = 3
	Blocked     Class = 4
	Refused     Class = 5
	Unavailable Class = 6
	Unknown     Class = 7
	Pending     Class = 8
	Storage     Class = 9
	Conflict    Class = 10
)

// Dispatch says whether a business action may have been sent.
type Dispatch string

// The three answers to "was it sent?".
const (
	NotDispatched   Dispatch = "not_dispatched"
	Attempted       Dispatch = "attempted"
	DispatchUnknown Dispatch = "unknown"
)

// Error is a failure as a host sees it. Everything but Detail is safe to show
// a model, wherever a command that serves models can return it.
type Error struct {
	Code       *Code
	Message    string
	NextAction Advice
	Retryable  bool
	Dispatch   Dispatch
	// Detail is for operators only: paths, URLs, connection names and the
	// Hub's own words. Never a token.
	Detail string
	// HubCode is the Hub's own code behind a HubRefused or HubUnavailable.
	HubCode string
	// Answered means that the Hub answered a request that can dispatch, as opposed
	// to one that never left this machine.
	Answered bool
	// RetryAfter is how long the other side asked us to stay away.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Message
	}
	return e.Message + " (" + e.Detail + ")"
}

// Next returns a copy with other advice.
func (e *Error) Next(format string, args ...any) *Error {
	changed := *e
	changed.NextAction = Advise(format, args...)
	return &changed
}

// NextAs returns a copy with the advice of another failure.
func (e *Error) NextAs(other error) *Error {
	changed := *e
	changed.NextAction = From(other).NextAction
	return &changed
}

// Detailed returns a copy with detail for operators.
func (e *Error) Detailed(format string, args ...any) *Error {
	changed := *e
	changed.Detail = fmt.Sprintf(format, args...)
	return &changed
}

// Dispatched returns a copy that says how far the business action got.
func (e *Error) Dispatched(dispatch Dispatch) *Error {
	changed := *e
	changed.Dispatch = dispatch
	return &changed
}

// Because returns a copy that names the failure behind it, if there is one.
func (e *Error) Because(cause error) *Error {
	if cause == nil {
		return e
	}
	changed, behind := *e, From(cause)
	changed.Message += ": " + behind.Message
	changed.Detail, changed.RetryAfter = behind.Detail, behind.RetryAfter
	return &changed
}

// From gives any error its code. What nobody classified is a bug.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	var translated *Error
	switch {
	case errors.Is(err, stores.ErrBusy):
		translated = LockConflict.New("another process holds a lock that this command needs")
	case errors.Is(err, stores.ErrLockLost):
		translated = LockConflict.New("this command lost a lock, which another process may now hold")
	case errors.Is(err, stores.ErrDatabase):
		translated = StoreUnavailable.New("the store's database cannot be used")
		translated.Retryable = true
	case errors.Is(err, stores.ErrKey):
		translated = StoreKey.New("the store key is missing or wrong")
	case errors.Is(err, stores.ErrMoved):
		translated = StoreMoved.New("this store was moved, or is being moved")
	case errors.Is(err, stores.ErrStale):
		translated = StaleRevision.New("a record was changed by another process")
	case errors.Is(err, stores.ErrUnsafe):
		translated = StorageUnsafe.New("a local record is not private")
	case errors.Is(err, stores.ErrCorrupt):
		translated = StorageCorrupt.New("a local record is damaged")
	case errors.Is(err, stores.ErrNewer):
		translated = StorageNewer.New("a local record was written by a newer bailinghub")
	case errors.Is(err, stores.ErrIO), errors.Is(err, stores.ErrTooLarge), errors.Is(err, stores.ErrAbsent):
		translated = StorageError.New("a local record could not be read or saved")
	case errors.Is(err, context.DeadlineExceeded):
		return TimedOut.New("the command ran out of time")
	case errors.Is(err, context.Canceled):
		return Interrupted.New("the command was interrupted")
	default:
		translated = Internal.New("unexpected failure").Dispatched(DispatchUnknown)
	}
	return translated.Detailed("%v", err)
}

// Ended says why ctx has ended. A lost lock stops work just as a signal does.
func Ended(ctx context.Context) *Error {
	if errors.Is(context.Cause(ctx), stores.ErrLockLost) {
		return Interrupted.New("the command was interrupted by the loss of a lock")
	}
	return From(ctx.Err())
}

// Is reports whether err has one of the codes.
func Is(err error, codes ...*Code) bool {
	return err != nil && slices.Contains(codes, From(err).Code)
}

// ClassOf returns the exit class of err, 0 for nil.
func ClassOf(err error) Class {
	if err == nil {
		return 0
	}
	return From(err).Code.Class
}

// Worst picks the failure that most needs attention, or nil if there is none.
func Worst(errs ...error) error {
	for _, class := range []Class{Bug, Storage, Unknown, Blocked, Refused, Conflict, Invalid, Unavailable, Pending} {
		for _, err := range errs {
			if ClassOf(err) == class {
				return err
			}
		}
	}
	return nil
}

// Document is the JSON form of an Error.
type Document struct {
	Code       string   `json:"code"`
	Message    string   `json:"message"`
	NextAction Advice   `json:"next_action"`
	Retryable  bool     `json:"retryable"`
	Dispatch   Dispatch `json:"dispatch"`
	Detail     string   `json:"detail,omitempty"`
}

// ForModel describes err without anything host-only. It is nil for nil.
func ForModel(err error) *Document {
	e := From(err)
	if e == nil {
		return nil
	}
	return &Document{Code: e.Code.Name, Message: e.Message, NextAction: e.NextAction, Retryable: e.Retryable, Dispatch: e.Dispatch}
}

// ForOperator describes err in full. It is nil for nil.
func ForOperator(err error) *Document {
	document := ForModel(err)
	if document != nil {
		document.Detail = From(err).Detail
	}
	return document
}
