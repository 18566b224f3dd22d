/* The token protocol, function for function as testbed/detect/token.py explains it.
 * A differential test holds the two to the same frames and verdicts. Nothing here reads a clock.
 * Each event returns the kind of frame to send, or NOTHING.
 */

enum kind { NOTHING, HELLO, TOKEN, REFLECTION };
enum phase { GREETING = 1, OFFERING, LEADING, FOLLOWING };

struct token {
	u32 kind, sender, epoch, peer_epoch, number, limit;
};

struct end {
	u32 identity, limit, epoch, phase, peer_epoch, number, quiet;
};

INLINE int is_up(const struct end *end)
{
	return end->phase == LEADING || end->phase == FOLLOWING;
}

INLINE void give_up(struct end *end)
{
	end->epoch++;
	end->phase = GREETING;
	end->peer_epoch = end->number = end->quiet = 0;
}

INLINE enum kind on_round(struct end *end)
{
	if (is_up(end) && end->quiet++ >= end->limit)
		give_up(end);
	return end->phase == GREETING ? HELLO : end->phase == FOLLOWING ? NOTHING : TOKEN;
}

INLINE int same_session(const struct end *end, const struct token *frame)
{
	return frame->peer_epoch == end->epoch && frame->epoch == end->peer_epoch;
}

INLINE enum kind offer(struct end *end, const struct token *hello)
{
	int already_offering = end->phase == OFFERING && hello->epoch == end->peer_epoch;

	if (end->identity >= hello->sender || already_offering)
		return NOTHING;
	end->phase = OFFERING;
	end->peer_epoch = hello->epoch;
	return TOKEN;
}

INLINE enum kind accept(struct end *end, const struct token *token)
{
	if (token->peer_epoch != end->epoch || token->number != 0)
		return NOTHING;
	end->phase = FOLLOWING;
	end->peer_epoch = token->epoch;
	return REFLECTION;
}

INLINE enum kind reflect(struct end *end, const struct token *token)
{
	if (!same_session(end, token))
		return NOTHING;
	if (token->number == end->number + 1) {
		end->number = token->number;
		end->quiet = 0;
	}
	return token->number == end->number ? REFLECTION : NOTHING;
}

INLINE enum kind advance(struct end *end, const struct token *reflection)
{
	if (same_session(end, reflection) && reflection->number == end->number) {
		end->phase = LEADING;
		end->number++;
		end->quiet = 0;
	}
	return NOTHING;
}

INLINE enum kind on_frame(struct end *end, const struct token *frame)
{
	if (frame->kind == HELLO && !is_up(end))
		return offer(end, frame);
	if (frame->kind == TOKEN && end->phase == GREETING)
		return accept(end, frame);
	if (frame->kind == TOKEN && end->phase == FOLLOWING)
		return reflect(end, frame);
	if (frame->kind == REFLECTION && (end->phase == OFFERING || end->phase == LEADING))
		return advance(end, frame);
	return NOTHING;
}
