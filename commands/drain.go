package commands

import (
	"bailinghub/core/connection"
	"bailinghub/core/operator"
)

// drain is how a logout or removal delivers before it revokes.
func (s *step) drain(connections *connection.Manager) connection.Drain {
	return operator.Home{Connections: connections}.Drain
}
