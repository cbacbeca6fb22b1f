package wire

import "time"

// Patience is how long a wait must last before anybody is called late. A healthy job waits all the time.
const Patience = 3 * time.Second
