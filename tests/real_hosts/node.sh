# A control plane and a kubelet. It runs in the rig's folder, as root of a user namespace.
set -eu
here=$PWD
for folder in /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
mount --rbind /run/lab /mnt; mount -t tmpfs tmpfs /run; mount --mkdir --rbind /mnt /run/lab
mount --make-rshared /; hostname node1; mkdir -p "$XDG_RUNTIME_DIR"
until ip route | grep -q default; do sleep 0.1; done
openssl genrsa -out accounts.key 2048
printf 'admin-token,admin,1,system:masters\nuser-token,operator,2\n' > tokens.csv
mkdir cni
cat > cni/10.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
 "ipam": {"type": "host-local", "subnet": "$PODS"}}]}
END
cat > containerd.toml <<END
version = 2
root = "$here/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$here/cni"
END
cat > kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
failCgroupV1: false
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
END

containerd -c containerd.toml > containerd.log 2>&1 &
etcd --data-dir /run/etcd --unsafe-no-fsync > etcd.log 2>&1 &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --advertise-address="$NODE" \
  --service-cluster-ip-range=10.203.0.0/24 --token-auth-file=tokens.csv --authorization-mode=RBAC \
  --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
  --service-account-issuer=https://cluster.test --kubelet-preferred-address-types=InternalIP > api.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
for image in pause box; do ctr -n k8s.io images import /run/lab/images/$image.tar; done
until kubectl get --raw /readyz; do sleep 1; done
for part in kube-scheduler kube-controller-manager; do
  $part --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port=0 > $part.log 2>&1 &
done
kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --root-dir "$here/kubelet" --cert-dir kubelet-certs \
  --node-ip "$NODE" > kubelet.log 2>&1 &
wait
