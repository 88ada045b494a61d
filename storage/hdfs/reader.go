package hdfs

import (
	"context"
	"crypto/cipher"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync/atomic"

	"cassbridge/storage/internal/hadoop"
)

// locatedBlocks is LocatedBlocksProto.
type locatedBlocks struct {
	Blocks             []locatedBlock
	UnderConstruction  bool
	FileEncryptionInfo *encryptionInfo
	ECPolicy           *struct{}
}

// source is a hadoop.Source for a replicated file.
type source struct {
	system *fileSystem
	name   string
	status hadoop.Status
	// key is nil outside an encryption zone.
	key *fileKey
	// located is nil when the blocks must be looked up again: their replicas move, and their tokens expire.
	located atomic.Pointer[locatedBlocks]
}

func (f *fileSystem) Open(ctx context.Context, name string, status hadoop.Status) (hadoop.Source, error) {
	s := &source{system: f, name: name, status: status}
	located, err := s.locate(ctx)
	if err != nil {
		return nil, err
	}
	if located.UnderConstruction { // The NameNode does not know its length, so a read would miss its end.
		return nil, errors.New("the file is still being written")
	}
	if located.ECPolicy != nil {
		return f.relay.Open(ctx, name, status)
	}
	s.key, err = f.fetchKey(ctx, located.FileEncryptionInfo)
	return s, err
}

func (s *source) locate(ctx context.Context) (*locatedBlocks, error) {
	if located := s.located.Load(); located != nil {
		return located, nil
	}
	var reply struct{ Locations locatedBlocks }
	if err := s.system.call(ctx, "getBlockLocations", fields{"src": s.name, "offset": 0, "length": s.status.Size}, &reply); err != nil {
		return nil, err
	}
	if err := hadoop.CheckUnchanged(ctx, s.system, s.name, s.status); err != nil {
		return nil, err
	}
	s.located.Store(&reply.Locations)
	return &reply.Locations, nil
}

// OpenAt tries the replicas in the NameNode's order, which is by distance, but those that have failed go last.
func (s *source) OpenAt(ctx context.Context, offset int64) (io.ReadCloser, error) {
	located, err := s.locate(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(located.Blocks, func(block locatedBlock) bool { return offset < block.Offset+block.B.NumBytes })
	if i < 0 {
		return nil, hadoop.ErrReplaced
	}
	block := &located.Blocks[i]
	suspects := &s.system.readSuspects
	nodes := slices.Clone(block.Locs)
	slices.SortStableFunc(nodes, func(a, b dataNodeInfo) int { return suspects.FailedAt(a.ID).Compare(suspects.FailedAt(b.ID)) })

	err = fmt.Errorf("no DataNode has the block at byte %d", block.Offset)
	for _, node := range nodes {
		var stream *blockReader
		stream, err = s.openReplica(ctx, block, node.ID, offset)
		if err == nil {
			return stream, nil
		}
		if !hadoop.IsDataNodeFailure(err) || ctx.Err() != nil {
			return nil, err
		}
		suspects.Add(node.ID)
	}
	s.located.Store(nil)
	return nil, err
}

var checksumTables = map[string]*crc32.Table{"CHECKSUM_CRC32": crc32.IEEETable, "CHECKSUM_CRC32C": castagnoli}

func (s *source) openReplica(ctx context.Context, block *locatedBlock, node dataNodeID, offset int64) (*blockReader, error) {
	conn, err := s.system.dialDataNode(ctx, node, block.BlockToken, s.system.cluster.Client.ReadTimeout())
	if err != nil {
		return nil, err
	}
	position := offset - block.Offset
	request := fields{"header": s.system.operationHeader(block), "offset": position, "len": block.B.NumBytes - position}
	reply, err := conn.start(readBlockOp, message{"hadoop.hdfs.OpReadBlockProto", request})
	if err != nil {
		_ = conn.Close()
		return nil, s.system.failureOf(node, err)
	}
	checksum := reply.ReadOpChecksumInfo.Checksum
	return &blockReader{
		ctx: ctx, system: s.system, node: node, conn: conn, position: position, end: block.B.NumBytes, cipher: s.key.cipherAt(offset),
		packets: packetReader{from: conn, table: checksumTables[checksum.Type], chunkSize: checksum.BytesPerChecksum},
	}, nil
}

// blockReader reads from one replica to the end of its block.
type blockReader struct {
	ctx     context.Context
	system  *fileSystem
	node    dataNodeID
	conn    *dataNodeConn
	packets packetReader
	// cipher is nil outside an encryption zone.
	cipher cipher.Stream
	// position and end count from the start of the block.
	position, end int64
	// unread is the rest of the latest packet, from position on.
	unread []byte
}

func (r *blockReader) Read(p []byte) (int, error) {
	if r.position == r.end {
		return 0, io.EOF
	}
	if len(r.unread) == 0 {
		if err := r.readPacket(); err != nil {
			if r.ctx.Err() == nil {
				r.system.readSuspects.Add(r.node)
			}
			return 0, r.system.failureOf(r.node, err)
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	r.position += int64(n)
	if r.cipher != nil {
		r.cipher.XORKeyStream(p[:n], p[:n])
	}
	return n, nil
}

func (r *blockReader) readPacket() error {
	offset, data, err := r.packets.next()
	if err != nil {
		return err
	}
	// Packets hold whole chunks, so the first may start before the position.
	skip := r.position - offset
	if skip < 0 || skip >= int64(len(data)) {
		return errors.New("it sent other bytes than were asked for")
	}
	r.unread = data[skip:min(int64(len(data)), r.end-offset)]
	return nil
}

func (r *blockReader) Close() error {
	if r.position == r.end {
		// Without this ClientReadStatusProto, whose status is SUCCESS, the DataNode logs a failed read.
		_, _ = r.conn.Write([]byte{2, 8, 0})
	}
	return r.conn.Close()
}
