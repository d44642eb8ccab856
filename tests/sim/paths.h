/* What a run can meet that is worth counting. A check on a path that is never taken is no check. */
#pragma once

#define MR_SIM_PATHS(X)                                                       \
    X(ACKED_ALL, "a write was acknowledged with acks=all")                    \
    X(ACKED_ONE, "a write was acknowledged with acks=1")                      \
    X(REFUSED, "a write was refused for too few in-sync replicas")            \
    X(ABANDONED, "a waiting write failed when its leader was deposed")        \
    X(ZOMBIE_WRITE, "a deposed leader took a write")                          \
    X(ZOMBIE_COMMIT, "a deposed leader advanced its high watermark")          \
    X(LEADER_READ, "a client read from a leader")                             \
    X(FOLLOWER_READ, "a client read from a follower")                         \
    X(NO_LATEST, "a new leader could not name the latest offset")             \
    X(CUT, "a follower cut its log")                                          \
    X(SECOND_CUT, "a follower cut twice for one leader")                      \
    X(RESET, "a follower started anew at its leader's start")                 \
    X(RESET_AHEAD, "the same, though its log reached past that")              \
    X(DELETED, "a deletion was acknowledged")                                 \
    X(PURGED, "tombstones were purged")                                       \
    X(PURGE_HELD, "a replica that was not in sync held a purge up")           \
    X(ELECTED_CUTTING, "a replica was elected while it was cutting")          \
    X(CRASH_CUTTING, "a broker crashed during a cut")                         \
    X(STALE_REPLY, "a follower ignored a late reply")                         \
    X(STALE_FETCH, "a leader refused a fetch from an earlier process")        \
    X(JOINED, "a follower joined the in-sync set")                            \
    X(LAGGED, "a leader had a follower removed")                              \
    X(REFUSED_PROPOSAL, "the controller refused a proposal")                  \
    X(FROM_IN_SYNC, "an in-sync replica was elected")                         \
    X(FROM_ELIGIBLE, "an eligible replica was elected")                       \
    X(FROM_LAST_KNOWN, "a last-known replica was elected")                    \
    X(AFTER_TIMEOUT, "the same, without waiting for an absent one")           \
    X(FORCED, "an operator accepted a loss")                                  \
    X(HANDED_OVER, "a leaving broker handed a leadership over")               \
    X(NEW_MINIMUM, "min.insync.replicas changed while too few were in sync")  \
    X(CLEAN_START, "a broker stayed eligible over a clean restart")           \
    X(LOST_TAIL, "a power cut took unsynced records")                         \
    X(LOST_COMMITTED, "a replica lost its copy of committed records")         \
    X(FOUND_ROT, "a running broker found rot")                                \
    X(REFILLED, "a replica that had lost records came back in sync")          \
    X(TURNED_AWAY, "a new disk was refused while the old one seemed in use")  \
    X(FAILOVER, "a controller loaded the log of an earlier one")              \
    X(FENCED_WRITE, "ZooKeeper refused a deposed controller's write")         \
    X(UNKNOWN_WRITE, "a controller resigned with a write in flight")          \
    X(BEYOND_PROMISE, "more disks were lost than the promise covers")         \
    X(UNHEALED, "a partition made progress beside a fault that never healed") \
    X(EXCUSED, "such a fault left a partition too few replicas")

enum mr_sim_path {
#define X(name, text) MR_PATH_##name,
    MR_SIM_PATHS(X)
#undef X
        MR_SIM_PATH_COUNT
};
