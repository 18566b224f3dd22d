/* The token and heartbeat detectors, as tc-BPF programs on a node's ports.
 *
 * The node sends a command frame to its loopback port, which cannot fail, so even a node that has
 * lost every other port has rounds to count. `fan_out` copies it to the ingress of each port that
 * it lists. There the detector runs the round, and turns the copy into the frame to send. Frames leave
 * by redirect_peer, straight into the cable, so they wait in no queue and need no process.
 *
 * Copies cost more than all the rest, so a regular round makes none. It marks its ports as due and
 * goes to the first. A frame that arrives and needs no answer then becomes the next due port's
 * frame. If it is lost or delayed on the way, the rest stay due until the command RESUME.
 */

#include "bpf.h"
#include "heartbeat.h"
#include "token.h"
#include "patience.h"

enum { ETHERTYPE = 0x88b5, VERSION = 1, FRAME_BYTES = 64, MAX_PORTS = 24 };
enum protocol { PROTOCOL_TOKEN = 1, PROTOCOL_HEARTBEAT = 2, PROTOCOL_ECHO = 4 };
/* A command is passed in skb->mark, which no frame from a cable can carry. */
enum command { FROM_THE_WIRE, ROUND, CARRIER_LOST, CARRIER_BACK, EXTRA_ROUND, FOLLOWERS_ROUND, RESUME };

struct command_frame {
	u8 ethernet[14], command, count;
	u16 ifindex[MAX_PORTS];
};

struct frame {
	u8 destination[6], source[6];
	u16 ethertype;
	u8 protocol, version;
	union {
		struct {
			u8 kind, pad;
			u32 sender, epoch, peer_epoch, number, limit;
		} __attribute__((packed)) token;
		struct {
			u8 version, flags, multiplier, length;
			u32 mine, yours, sends_us, needs_us, echo_us;
		} __attribute__((packed)) bfd;
		u8 bytes[FRAME_BYTES - 16];
	};
} __attribute__((packed, aligned(8)));

struct port {
	union {
		struct {
			struct end end;
			struct patience patience;
		};
		struct session session;
	};
	u8 due, waiting; /* for its regular round, and for an extra one */
	u16 unused;
	u32 next; /* the ifindex of the port whose round comes after this one's, or 0 */
	u32 own_timer; /* 1 if its rounds do not keep step with its peer's */
	u32 no_carrier, stopped, frames_sent;
	u8 addresses[12]; /* destination and source */
	u32 wrong_peer; /* one more than the id of a port that it hears in place of its peer, or 0 */
} __attribute__((aligned(8))); /* as an array map's entries are */

enum event_kind { LINK_DOWN, LINK_UP, WRONG_PEER };

struct port_event {
	u64 t_ns;
	u16 ifindex, kind;
	u32 wrong_peer;
};

MAP(ports); /* by ifindex */
MAP(verdicts); /* a ring buffer of struct port_event */

INLINE struct port *running_port(u32 ifindex)
{
	struct port *port = map_lookup(&ports, &ifindex);

	return port && !port->stopped ? port : 0;
}

INLINE void note_wait(struct port *port)
{
	u32 usual_quiet = port->end.phase == FOLLOWING ? port->own_timer : 0;

	port->waiting = port->end.quiet > usual_quiet && may_hurry(&port->end, &port->patience);
}

/* Whether a port has to be sent a copy of this command. */
INLINE int needs_copy(struct port *port, enum command command, int is_token)
{
	if (command == CARRIER_LOST || command == CARRIER_BACK)
		return 1;
	if (command == RESUME) {
		int due = port->due;
		port->due = 0;
		return due;
	}
	if (command == EXTRA_ROUND && !port->waiting)
		return 0;
	/* A heartbeat can wait for its peer's frame, and go back in that. */
	if (!is_token && command == FOLLOWERS_ROUND) {
		port->due = 1;
		return 0;
	}
	/* A follower below its limit only counts the round, and needs no frame for that. */
	if (is_token && port->end.phase == FOLLOWING && port->end.quiet < port->end.limit) {
		on_round(&port->end);
		note_wait(port);
		return 0;
	}
	return 1;
}

INLINE int fan_out(struct __sk_buff *skb, int is_token)
{
	struct command_frame frame;
	struct port *port, *first_port = 0;
	u32 first = 0;

	if (skb->protocol != wire16(ETHERTYPE) || load_bytes(skb, 0, &frame, sizeof frame))
		return PASS;
	skb->mark = frame.command;
#pragma nounroll
	for (int n = 0; n < MAX_PORTS && n < frame.count; n++) {
		if (!(port = running_port(frame.ifindex[n])))
			continue;
		int echoes = !is_token && port->session.echo && frame.command == FOLLOWERS_ROUND;
		if (frame.command == ROUND || echoes) {
			port->due = 1;
			port->next = first;
			first = frame.ifindex[n];
			first_port = port;
		} else if (needs_copy(port, frame.command, is_token)) {
			clone_redirect(skb, frame.ifindex[n], TO_INGRESS);
		}
	}
	if (!first_port)
		return CONSUMED;
	first_port->due = 0;
	return redirect(first, TO_INGRESS);
}

PROGRAM("token_fan_out") int fan_out_token(struct __sk_buff *skb)
{
	return fan_out(skb, 1);
}

PROGRAM("heartbeat_fan_out") int fan_out_heartbeat(struct __sk_buff *skb)
{
	return fan_out(skb, 0);
}

/* Whether this is a command, or a frame of either protocol. */
INLINE int receive(struct __sk_buff *skb, struct frame *frame, u8 protocol, u8 other)
{
	if (skb->protocol != wire16(ETHERTYPE) || load_bytes(skb, 0, frame, sizeof *frame))
		return 0;
	return skb->mark != FROM_THE_WIRE ||
	       (frame->version == VERSION && (frame->protocol == protocol || frame->protocol == other));
}

INLINE struct port *powered_port(struct __sk_buff *skb)
{
	u32 command = skb->mark;
	struct port *port = running_port(skb->ifindex);

	if (port && (command == CARRIER_LOST || command == CARRIER_BACK))
		port->no_carrier = command == CARRIER_LOST;
	return port;
}

/* The port whose round a spent frame can carry: this one or the next, if it is due. */
INLINE struct port *take_due_port(struct port *port, u32 *ifindex)
{
	if (!port->due)
		port = running_port(*ifindex = port->next);
	if (!port || !port->due)
		return 0;
	port->due = 0;
	return port;
}

INLINE void report(u32 ifindex, int was_up, int up)
{
	if (up != was_up) {
		/* For the token, these timestamps for the journal are the only use of a clock. */
		struct port_event event = { ktime_get_ns(), ifindex, up, 0 };
		ringbuf_output(&verdicts, &event, sizeof event, 0);
	}
}

INLINE int is_from_peer(u32 ifindex, struct port *port, const struct token *received)
{
	if (received->sender == (port->end.identity ^ 1)) {
		port->wrong_peer = 0;
		return 1;
	}
	if (received->kind == HELLO && !is_up(&port->end) && port->wrong_peer != received->sender + 1) {
		struct port_event event = { ktime_get_ns(), ifindex, WRONG_PEER, received->sender };
		port->wrong_peer = received->sender + 1;
		ringbuf_output(&verdicts, &event, sizeof event, 0);
	}
	return 0;
}

INLINE int send(struct __sk_buff *skb, u32 ifindex, struct port *port, struct frame *frame)
{
	__builtin_memcpy(frame, port->addresses, sizeof port->addresses);
	frame->ethertype = wire16(ETHERTYPE);
	frame->version = VERSION;
	if (store_bytes(skb, 0, frame, sizeof *frame, 0))
		return CONSUMED;
	skb->mark = 0;
	port->frames_sent++;
	return redirect_peer(ifindex, 0);
}

INLINE enum kind token_event(u32 ifindex, struct port *port, u32 command, const struct frame *in)
{
	struct end *end = &port->end;
	struct token received = {
		in->token.kind, wire32(in->token.sender), wire32(in->token.epoch),
		wire32(in->token.peer_epoch), wire32(in->token.number), wire32(in->token.limit),
	};
	int was_up = is_up(end);
	enum kind kind = NOTHING;

	if (command == CARRIER_LOST)
		give_up(end);
	if (port->no_carrier)
		kind = NOTHING;
	else if (command != FROM_THE_WIRE)
		kind = on_patient_round(end, &port->patience);
	else if (is_from_peer(ifindex, port, &received))
		kind = on_patient_frame(end, &port->patience, &received);
	note_wait(port);
	report(ifindex, was_up, is_up(end));
	return kind;
}

PROGRAM("token") int run_token(struct __sk_buff *skb)
{
	struct frame in, out = { .protocol = PROTOCOL_TOKEN, .bytes = {} };
	u32 ifindex = skb->ifindex;

	if (!receive(skb, &in, PROTOCOL_TOKEN, PROTOCOL_TOKEN))
		return PASS;
	struct port *port = powered_port(skb);
	if (!port)
		return CONSUMED;

	enum kind kind = token_event(ifindex, port, skb->mark, &in);
	if (kind == NOTHING) {
		if (!(port = take_due_port(port, &ifindex)))
			return CONSUMED;
		if ((kind = token_event(ifindex, port, ROUND, &in)) == NOTHING)
			return CONSUMED;
	}
	out.token.kind = kind;
	out.token.sender = wire32(port->end.identity);
	out.token.epoch = wire32(port->end.epoch);
	out.token.peer_epoch = wire32(port->end.peer_epoch);
	out.token.number = wire32(port->end.number);
	out.token.limit = wire32(port->end.limit);
	return send(skb, ifindex, port, &out);
}

INLINE enum packet heartbeat_event(u32 ifindex, struct port *port, u32 command, const struct frame *in)
{
	struct session *session = &port->session;
	u32 now_us = ktime_get_ns() / 1000, sender = wire32(in->bfd.mine);
	int was_up = session->state == UP;
	enum packet packet = NO_PACKET;

	if (port->no_carrier)
		forget_peer(session);
	else if (command != FROM_THE_WIRE)
		packet = on_tick(session, command == EXTRA_ROUND, now_us);
	else if (in->bfd.version >> 5 != 1 || !in->bfd.multiplier)
		packet = NO_PACKET;
	else if (in->protocol == PROTOCOL_HEARTBEAT)
		packet = on_control(session, in->bfd.flags >> 6, sender, wire32(in->bfd.yours), now_us);
	else if (sender == session->mine)
		refresh(session, now_us);
	else if (sender == session->yours)
		packet = PEERS_ECHO;
	port->waiting = session->waiting;
	report(ifindex, was_up, session->state == UP);
	return packet;
}

PROGRAM("heartbeat") int run_heartbeat(struct __sk_buff *skb)
{
	struct frame in, out = { .bytes = {} };
	u32 ifindex = skb->ifindex;

	if (!receive(skb, &in, PROTOCOL_HEARTBEAT, PROTOCOL_ECHO))
		return PASS;
	struct port *port = powered_port(skb);
	if (!port)
		return CONSUMED;

	enum packet packet = heartbeat_event(ifindex, port, skb->mark, &in);
	if (packet == PEERS_ECHO)
		return send(skb, ifindex, port, &in);
	if (packet == NO_PACKET) {
		if (!(port = take_due_port(port, &ifindex)))
			return CONSUMED;
		if ((packet = heartbeat_event(ifindex, port, ROUND, &in)) == NO_PACKET)
			return CONSUMED;
	}
	struct session *session = &port->session;
	out.protocol = packet == ECHO ? PROTOCOL_ECHO : PROTOCOL_HEARTBEAT;
	out.bfd.version = 1 << 5;
	out.bfd.flags = session->state << 6;
	out.bfd.multiplier = session->multiplier;
	out.bfd.length = sizeof out.bfd;
	out.bfd.mine = wire32(session->mine);
	out.bfd.yours = wire32(session->yours);
	out.bfd.sends_us = out.bfd.needs_us = wire32(session->interval_us);
	return send(skb, ifindex, port, &out);
}
