/* BFD's rules, as testbed/detect/heartbeat.py explains them. This is the experimental control for
 * the token: a timeout on the same runtime. It sends every round, without jitter, so that its
 * frame rate is exact. Each event returns the packet to send.
 *
 * In echo mode an end that is up sends echoes instead, and only their return keeps it up.
 */

enum state { ADMIN_DOWN, DOWN, INIT, UP };
enum packet { NO_PACKET, CONTROL, ECHO, PEERS_ECHO };

struct session {
	u32 state, mine, yours, interval_us;
	u16 multiplier, echo;
	u32 expires_us;
	u32 waiting; /* the session would expire before the next full round */
};

INLINE void forget_peer(struct session *session)
{
	session->state = DOWN;
	session->yours = session->waiting = 0;
}

INLINE void refresh(struct session *session, u32 now_us)
{
	session->expires_us = now_us + session->multiplier * session->interval_us;
	session->waiting = 0;
}

INLINE enum packet on_tick(struct session *session, int extra, u32 now_us)
{
	int left_us = session->expires_us - now_us;

	if (session->state != DOWN && left_us <= 0) {
		forget_peer(session);
		return CONTROL;
	}
	session->waiting = session->state == UP && (u32)left_us < session->interval_us;
	return extra ? NO_PACKET : session->state == UP && session->echo ? ECHO : CONTROL;
}

INLINE enum packet on_control(struct session *session, u32 peer, u32 sender, u32 addressee, u32 now_us)
{
	u32 before = session->state;
	int wrong_port = before == UP && (u16)(sender ^ session->yours);

	if (!sender || (addressee ? addressee != session->mine : peer > DOWN || wrong_port))
		return NO_PACKET;
	session->yours = sender;
	if (before != UP || !session->echo)
		refresh(session, now_us);
	if (peer == ADMIN_DOWN || (peer == DOWN && before == UP))
		session->state = DOWN;
	else if (peer == DOWN)
		session->state = INIT;
	else if (peer == INIT || before == INIT)
		session->state = UP;
	session->waiting &= session->state == UP;
	return session->state == before ? NO_PACKET : CONTROL;
}
